"""The streaming loop: a stream that learns, and whatever drives it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Protocol

import jax
import msgspec
import numpy as np

from paceline.agents.agent import Replay
from paceline.core.seeds import Stream as Seeds
from paceline.core.seeds import derive_seeds
from paceline.core.stop import Stop
from paceline.core.types import Clock
from paceline.envs.crashes import Crashes
from paceline.learner.learner import Learner, LearnerState
from paceline.loops.loop import Chunk, Limits, Loop
from paceline.loops.tally import RECENT, Episodes
from paceline.maths.random import make_key
from paceline.maths.trees import strongly_typed
from paceline.storage.archive import Reader, Writer
from paceline.streams.actor import Actor, Arrivals
from paceline.streams.backlog import Backlog
from paceline.streams.columns import Columns
from paceline.streams.intake import Intake
from paceline.streams.stream import Episode, Stream
from paceline.streams.study import Study
from paceline.streams.weights import Weights

PAUSE_EVERY_SECONDS = 0.2
# Where schedules rest in a run that has no end. At 1, a falling rate would stop all learning.
_OPEN_ENDED_PROGRESS = 0.9


class Driver(Protocol):
    """A source of rows."""

    @property
    def is_exhausted(self) -> bool: ...

    def drive(self, seconds: float) -> None:
        """Step the stream until it wants a pause, or for about this long."""

    def raise_failure(self) -> None: ...

    def gauges(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Plan:
    seed: int
    steps: int  # that schedules run over
    envs: int  # the lanes that the settings are meant for
    realtime: bool = False
    open_ended: bool = False
    acts: bool = True  # whether actions are chosen in this process
    intake: Callable[[Learner, Weights], Intake] | None = None  # in place of the usual one

    def clock_at(self, steps: int) -> Clock:
        progress = min(steps / self.steps, _OPEN_ENDED_PROGRESS if self.open_ended else 1.0)
        return Clock._make((np.float32(steps), np.float32(progress)))


class LearningStream(Stream):
    intake: Intake

    def __init__(self, learner: Learner, plan: Plan) -> None:
        seeds = derive_seeds(plan.seed, Seeds.AGENT, 6).reshape(3, 2)
        state = jax.jit(lambda words: strongly_typed(learner.init(make_key(words))))(seeds[0])
        self.weights, self._realtime = Weights(state), plan.realtime
        actor = Actor(learner, self.weights, seeds[1])
        super().__init__(learner.spec, actor, lambda: plan.clock_at(self.steps))
        if plan.acts:
            actor.program(1, explore=True)
        self.needs = needs = learner.needs
        if plan.intake is not None:
            self.intake = plan.intake(learner, self.weights)
        elif isinstance(needs, Replay):
            self.intake = Backlog(
                learner, needs, self.weights, actor.example, plan.envs, seeds[2], plan.realtime
            )
        else:
            self.intake = Columns(learner, needs, self.weights, actor.packing, plan.envs, seeds[2])
        self.study = Study(self.intake, self.clock, plan.realtime)
        self.earlier_returns: list[float] = []  # the last from before this chunk
        self.begin_chunk(Limits(0))

    @property
    def compile_seconds(self) -> float:
        """In real time no step waits for the learner, so its compiling counts as learning."""
        return super().compile_seconds + (0.0 if self._realtime else self.intake.compiling.seconds)

    @property
    def learning_seconds(self) -> float:
        counted_apart = self.compile_seconds - self.actor.compiling.seconds
        return self.study.learning.seconds - counted_apart

    @property
    def recent_returns(self) -> list[float]:
        latest = (float(episode.total) for episode in self.finished[-RECENT:])
        return [*self.earlier_returns, *latest][-RECENT:]

    def begin_chunk(self, limits: Limits) -> None:
        self._limits = limits._replace(steps=self.steps + limits.steps)
        self.earlier_returns = self.recent_returns
        self.finished, self.wants_pause, self.solved = [], False, False

    def _learn(self, arrivals: Arrivals, rows: list[np.ndarray]) -> None:
        if self.intake.add(arrivals, rows):
            self.settle()

    def count(self, steps: int, episodes: list[Episodes]) -> None:
        """Steps that were made elsewhere, and the episodes that ended within them."""
        for part in episodes:
            columns = (column.tolist() for column in part._replace(steps=part.steps + self.steps))
            self.finished += map(Episode._make, zip(*columns, strict=True))
        self.steps += steps

    def settle(self) -> None:
        """Learn from what the intake has queued, and see whether that meets a limit."""
        self.study.notify()
        limits = self._limits
        if limits.recent_return < np.inf:
            recent = self.recent_returns
            self.solved = len(recent) == RECENT and fmean(recent) >= limits.recent_return
        reached = self.steps >= limits.steps or len(self.finished) >= limits.episodes
        self.wants_pause = reached or self.solved


class _Saved(msgspec.Struct):
    calls: int
    greedy_steps: int
    abandoned: int
    open_lanes: int
    recent_returns: list[float]


class Streaming(Loop):
    def __init__(
        self, learner: Learner, driver: Driver, plan: Plan, stop: Stop, crashes: Crashes
    ) -> None:
        started = time.perf_counter()
        self.learner, self.stop, self.crashes, self._driver = learner, stop, crashes, driver
        self.stream = LearningStream(learner, plan)
        self.compile_seconds = time.perf_counter() - started

    @property
    def learned(self) -> LearnerState:
        return self.stream.weights.state

    @property
    def clock(self) -> Clock:
        return self.stream.clock()

    @property
    def all_steps(self) -> int:
        return self.steps + self.stream.greedy_steps

    def advance(self, limits: Limits) -> Chunk:
        stream, before, compiled_before = self.stream, self.steps, self.stream.compile_seconds
        stream.begin_chunk(limits)
        self._driver.drive(PAUSE_EVERY_SECONDS)
        self.compile_seconds += stream.compile_seconds - compiled_before
        updates, sums = stream.study.take_totals()
        self.steps, self.is_exhausted = stream.steps, self._driver.is_exhausted
        self.episodes += len(stream.finished)
        self.updates += updates
        columns = zip(*stream.finished, strict=True) if stream.finished else [()] * 4
        episodes = Episodes(*map(np.array, columns))
        return Chunk(
            self.steps - before, updates, episodes, sums, stream.wants_pause, stream.solved
        )

    def raise_failure(self) -> None:
        if failure := self.stream.study.failure:
            raise failure
        self._driver.raise_failure()

    def start_from(self, state: LearnerState) -> None:
        self.stream.weights.publish(jax.tree.leaves(state))

    def _save(self, archive: Writer) -> None:
        stream, calls = self.stream, self.stream.actor.occasions.count
        counts = (calls, stream.greedy_steps, stream.abandoned, stream.open_lanes)
        archive.record("stream", _Saved(*counts, stream.recent_returns))
        with stream.study.busy:
            archive.tree("learner", self.learned)
            stream.intake.save(archive)

    def _restore(self, archive: Reader) -> int:
        stream, saved = self.stream, archive.record("stream", _Saved)
        self.start_from(archive.tree("learner", self.learned))
        stream.intake.restore(archive)
        stream.steps, stream.greedy_steps = self.steps, saved.greedy_steps
        stream.abandoned = saved.abandoned + saved.open_lanes
        stream.actor.occasions.count, stream.earlier_returns = saved.calls, saved.recent_returns
        return saved.open_lanes

    def gauges(self) -> dict[str, Any]:
        stream, needs = self.stream, self.learner.needs
        fates = stream.intake.fates
        gauges: dict[str, Any] = {f"{fate}_steps": count for fate, count in fates.items()}
        gauges["waiting_steps"] = stream.intake.waiting_steps()
        gauges |= {"lanes": stream.open_lanes, "abandoned_episodes": stream.abandoned}
        gauges["learning_seconds"] = stream.learning_seconds
        if isinstance(needs, Replay):
            gauges["updates_per_step"] = self.updates / max(1, self.steps - needs.warmup)
        else:
            gauges["policy_lag"] = stream.intake.lag_sum / max(1, fates["learned"])
        if stream.greedy_returns:
            gauges["eval_return_mean"] = fmean(stream.greedy_returns)
        return gauges | stream.intake.gauges() | self._driver.gauges()

    def close(self) -> None:
        self.stream.study.close()
