"""The numbers that clients send for the run's reports."""

from paceline.server import limits


class ClientMetrics:
    def __init__(self) -> None:
        self._sums: dict[str, tuple[float, int]] = {}

    def note(self, metrics: dict[str, float]) -> list[str]:
        """Returns the names that had no room. One client's excess must not disconnect another."""
        for name, value in metrics.items():
            if name in self._sums or len(self._sums) < limits.METRICS:
                total, count = self._sums.get(name, (0.0, 0))
                self._sums[name] = total + value, count + 1
        return [name for name in metrics if name not in self._sums]

    def take_means(self) -> dict[str, float]:
        """Of each since the last call."""
        sums, self._sums = self._sums, {}
        return {f"client/{name}": total / count for name, (total, count) in sums.items()}
