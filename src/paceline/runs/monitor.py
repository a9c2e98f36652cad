"""Turning what the loop did into reports."""

import time
from collections import defaultdict, deque
from statistics import fmean
from typing import Any

from paceline.loops.loop import Chunk, Loop

_WINDOW = 100  # episodes


class Monitor:
    def __init__(self, loop: Loop, started: float) -> None:
        self._loop, self._started = loop, started
        self._training_since = time.perf_counter()
        self._returns: deque[float] = deque(maxlen=_WINDOW)
        self._lengths: deque[int] = deque(maxlen=_WINDOW)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._updates = 0
        self.reported_steps, self._reported_at = 0, self._training_since

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def seconds_since_report(self) -> float:
        return time.perf_counter() - self._reported_at

    def add(self, chunk: Chunk) -> None:
        self._returns.extend(chunk.episodes.returns[-_WINDOW:].tolist())
        self._lengths.extend(chunk.episodes.lengths[-_WINDOW:].tolist())
        for name, total in chunk.metric_sums.items():
            self._sums[name] += total
        self._updates += chunk.updates

    def status(self) -> dict[str, Any]:
        loop = self._loop
        return {
            "steps": loop.steps,
            "episodes": loop.episodes,
            "updates": loop.updates,
            "seconds": self.seconds,
            "steps_per_second": loop.steps / (time.perf_counter() - self._training_since),
            "return_mean": fmean(self._returns) if self._returns else None,
        }

    def report(self) -> dict[str, Any]:
        """The status, with the algorithm's metrics averaged over the updates since the last one."""
        metrics = self.status() | {"length_mean": fmean(self._lengths) if self._lengths else None}
        if self._updates:
            metrics |= {name: total / self._updates for name, total in self._sums.items()}
        metrics |= self._loop.gauges()
        self._sums.clear()
        self._updates = 0
        self.reported_steps, self._reported_at = self._loop.all_steps, time.perf_counter()
        return metrics
