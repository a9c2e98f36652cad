"""Where arriving rows wait until they are learned from."""

import math
from abc import ABC, abstractmethod
from collections import Counter, deque
from typing import Any

import msgspec
import numpy as np

from paceline.core.stopwatch import Stopwatch
from paceline.core.types import Clock
from paceline.loops.feeds import Totals
from paceline.storage.archive import Reader, Writer
from paceline.streams.actor import Arrivals
from paceline.streams.occasions import Occasions


class _Saved(msgspec.Struct):
    fates: dict[str, int]
    lag_sum: int
    jobs: int


class Intake(ABC):
    """`add` runs where actions are chosen, and `learn` there or on a thread of its own."""

    metric_names: list[str]
    most_lanes = math.inf

    def __init__(self, seed: np.ndarray) -> None:
        self.queue: deque[Any] = deque()
        # Steps by what became of them. Each key is written by one thread only.
        self.fates = Counter(learned=0, stale=0, dropped=0)
        self.lag_sum = 0  # over the steps that were learned from
        self.compiling = Stopwatch()  # of the programs that `learn` finds missing
        self._occasions = Occasions(seed)

    @property
    def lane_bytes(self) -> int:
        return 0

    def grow(self, lanes: int) -> None:
        """Make room for this many lanes."""
        return

    @abstractmethod
    def add(self, arrivals: Arrivals, rows: list[np.ndarray]) -> bool:
        """Copy these rows. Returns whether that has put something in the queue."""

    @abstractmethod
    def learn(self, batch: Any, clock: Clock) -> Totals | None:
        """Learn from an entry of the queue, and publish the weights."""

    def waiting_steps(self) -> int:
        """How many have no fate yet."""
        return 0

    def gauges(self) -> dict[str, Any]:
        return {}

    def save(self, archive: Writer) -> None:
        """Rows that are still waiting are not kept."""
        fates = self.fates + Counter(dropped=self.waiting_steps())
        archive.record("intake", _Saved(dict(fates), self.lag_sum, self._occasions.count))

    def restore(self, archive: Reader) -> None:
        saved = archive.record("intake", _Saved)
        self.fates.update(saved.fates)
        self.lag_sum, self._occasions.count = saved.lag_sum, saved.jobs
