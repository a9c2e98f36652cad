"""The textbook rule, to compare with: when stock runs low, order back up to a fixed level."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
from env import CAPACITY, CRATE, Observation
from trial import play, report


@dataclass(frozen=True)
class BaseStock:
    reorder_point: int
    level: int

    def act(self, observation: Observation, memory: None, mask: np.ndarray) -> tuple[int, None]:
        position = observation["stock"].sum() + observation["on_order"].sum()
        crates = round((self.level - position) / CRATE) if position <= self.reorder_point else 0
        return min(crates, np.flatnonzero(mask).max()), None


def tuned() -> BaseStock:
    """The best on other customers than those of the report."""
    levels = range(CRATE, CAPACITY + 1, CRATE)
    rules = (BaseStock(point, level) for level in levels for point in range(0, level, CRATE))
    return max(rules, key=lambda rule: fmean(play(rule, seed)[1] for seed in range(100, 110)))


if __name__ == "__main__":
    rule = tuned()
    report(str(rule), rule)
