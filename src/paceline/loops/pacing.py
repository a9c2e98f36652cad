"""How much work to give the next chunk, so that Python gets control a few times a second."""

from dataclasses import dataclass

_SECONDS = 0.2
_MOST_GROWTH = 8


@dataclass
class Pacer:
    """Rows and updates are bounded apart: after a warm-up, a row costs hundreds of times more."""

    rows: int = 1
    updates: int = 1

    def learn(self, rows: int, updates: int, seconds: float) -> None:
        factor = min(_SECONDS / max(seconds, 1e-6), _MOST_GROWTH)
        self.rows = max(1, round(rows * factor))
        self.updates = max(1, round(updates * factor))
