"""Turning what the loop did into reports."""

import time
from statistics import fmean
from typing import Any

import msgspec

from paceline.loops.loop import Chunk, Loop
from paceline.loops.tally import RECENT

PROGRESS = "progress"  # the record of a checkpoint that holds it
_WINDOW = 100  # episodes
# Where the time went. Each is counted from 0 in each invocation, and reported for the whole run.
_TIMINGS = (
    "environment_seconds",
    "learning_seconds",
    "environment_and_learning_seconds",
    "compile_seconds",
    "evaluation_seconds",
    "saving_seconds",
)


class Progress(msgspec.Struct):
    """What a checkpoint keeps of the reporting."""

    seconds: float = 0.0
    returns: list[float] = []
    lengths: list[int] = []
    sums: dict[str, float] = {}  # of the metrics since the last report
    updates: int = 0
    reported_steps: int = 0
    settled_steps: int = 0  # at the last update that a chunk ended on
    at_update: bool = False
    solved_at: float | None = None  # the `stop_at` that was met there
    timings: dict[str, float] = {}  # as last reported


class Monitor:
    def __init__(self, loop: Loop, started: float, progress: Progress) -> None:
        self._loop, self._started, self._progress = loop, started, progress
        self._earlier_seconds, self._earlier_steps = progress.seconds, loop.steps
        self._earlier_timings, self._settled_before = dict(progress.timings), progress.settled_steps
        self._training_since = self._reported_at = self.working_time()

    @property
    def progress(self) -> Progress:
        self._progress.seconds = self._earlier_seconds + time.perf_counter() - self._started
        return self._progress

    @property
    def seconds_since_report(self) -> float:
        return self.working_time() - self._reported_at

    @property
    def has_news(self) -> bool:
        return self._loop.all_steps > self._progress.reported_steps

    @property
    def recent_return(self) -> float | None:
        returns = self._progress.returns
        return fmean(returns[-RECENT:]) if len(returns) >= RECENT else None

    def add(self, chunk: Chunk, stop_at: float | None) -> None:
        so_far = self._progress
        so_far.returns = (so_far.returns + chunk.episodes.returns[-_WINDOW:].tolist())[-_WINDOW:]
        so_far.lengths = (so_far.lengths + chunk.episodes.lengths[-_WINDOW:].tolist())[-_WINDOW:]
        for name, total in chunk.metric_sums.items():
            so_far.sums[name] = so_far.sums.get(name, 0.0) + total
        so_far.updates += chunk.updates
        so_far.at_update, so_far.solved_at = chunk.at_update, stop_at if chunk.solved else None

    def settle(self) -> None:
        """Once the chunk is known to have gone well. What a failed one passed is still to come."""
        self._settled_before = self._progress.settled_steps
        if self._progress.at_update:
            self._progress.settled_steps = self._loop.steps

    def passed(self, every: int | None) -> int:
        """The multiple that the last chunk's update was the first to reach, or 0."""
        milestone = self._progress.settled_steps // every * every if every else 0
        return milestone if milestone > self._settled_before else 0

    def status(self) -> dict[str, Any]:
        loop, returns = self._loop, self._progress.returns
        training = self.working_time() - self._training_since
        return {
            "steps": loop.steps,
            "episodes": loop.episodes,
            "updates": loop.updates,
            "seconds": self.progress.seconds,
            "steps_per_second": (loop.steps - self._earlier_steps) / max(training, 1e-9),
            "return_mean": fmean(returns) if returns else None,
            "crashes": loop.crashes.total,
        }

    def report(self, **timings: float) -> dict[str, Any]:
        """The status, with the algorithm's metrics averaged over the updates since the last one."""
        so_far = self._progress
        metrics = self.status() | {"length_mean": fmean(so_far.lengths) if so_far.lengths else None}
        if so_far.updates:
            metrics |= {name: total / so_far.updates for name, total in so_far.sums.items()}
        gauges = self._loop.gauges() | {"compile_seconds": self._loop.compile_seconds} | timings
        earlier = self._earlier_timings
        so_far.timings |= {x: earlier.get(x, 0.0) + gauges[x] for x in _TIMINGS if x in gauges}
        metrics |= gauges | so_far.timings
        so_far.sums, so_far.updates, so_far.reported_steps = {}, 0, self._loop.all_steps
        self._reported_at = self.working_time()
        return metrics

    def working_time(self) -> float:
        """A clock that stands still in compiling, so that a cold cache changes no pace."""
        return time.perf_counter() - self._loop.compile_seconds
