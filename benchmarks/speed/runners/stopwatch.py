"""Times the steady state of a run, by the same rule for every library."""

import time
from typing import NamedTuple

# Skipped after the first update, to cover cold caches and programs that compile on a second call.
SETTLE_SECONDS = 1.0


class Progress(NamedTuple):
    """Environment steps and wall-clock seconds."""

    steps: int
    seconds: float


class Stopwatch:
    """Measures from one update boundary to another, so only whole cycles count."""

    def __init__(self, seconds: float, warmup_steps: int) -> None:
        self.measured: Progress | None = None
        self._seconds = seconds
        self._warmup_steps = warmup_steps
        self._settled_at: float | None = None
        self._start: Progress | None = None

    def keep_going(self, steps: int) -> bool:
        """Note that an update has just finished at this total of steps; False once done."""
        if self.measured is not None:
            return False
        now = time.perf_counter()
        if self._settled_at is None:
            if steps > self._warmup_steps:
                self._settled_at = now + SETTLE_SECONDS
        elif self._start is None:
            if now >= self._settled_at:
                self._start = Progress(steps, now)
        elif now - self._start.seconds >= self._seconds:
            self.measured = Progress(steps - self._start.steps, now - self._start.seconds)
        return self.measured is None
