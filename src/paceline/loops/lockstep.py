"""One compiled loop for every algorithm and environment, as Python sees it between chunks."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from paceline.core.errors import not_finite
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.types import Clock
from paceline.learner.learner import Learner, LearnerState
from paceline.loops.cycle import Cycle, LoopState
from paceline.loops.feeds import MakeFeed, feed_for
from paceline.loops.lanes import BROKEN, Lanes
from paceline.loops.loop import MOST, Chunk, Limits, Loop
from paceline.loops.tally import RECENT
from paceline.maths import counter
from paceline.maths.trees import first_not_finite
from paceline.runtime.compiling import compiled
from paceline.storage.archive import Reader, Writer

_STORED_WHOLE = ("learner", "lane", "step", "key", "collected")


class Lockstep(Loop):
    is_repeatable = True

    def __init__(
        self,
        learner: Learner,
        lanes: Lanes,
        seed: int,
        total_steps: int,
        make_feed: MakeFeed = feed_for,
    ) -> None:
        """Resets the environments. The loop itself is compiled for its first chunk."""
        self.learner, self.lanes, self.stop = learner, lanes, lanes.stop
        self.crashes, self.compile_seconds = lanes.crashes, 0.0
        self._total_steps, self._cycle = np.float32(total_steps), Cycle(learner, lanes, make_feed)
        self._program: Callable[..., Any] | None = None
        self._mended = jax.jit(self._cycle.mend, donate_argnums=0)
        reset = lanes.reset(derive_seeds(seed, Stream.TRAINING_ENVS, lanes.count))
        arguments = derive_seeds(seed, Stream.AGENT, 2), reset
        self.state: LoopState = self._compile(self._cycle.begin, *arguments)(*arguments)
        lanes.raise_flaw(self.state.step)

    @property
    def learned(self) -> LearnerState | None:
        return None if self.state.steps.is_deleted() else self.state.learner

    @property
    def clock(self) -> Clock:
        steps: Any = np.float32(self.steps)
        return Clock(steps, steps / self._total_steps)

    def advance(self, limits: Limits) -> Chunk:
        finished, arguments = int(self.state.tally.finished), (self.state, *self._as_data(limits))
        if self._program is None:
            self._program = self._compile(self._cycle.advance, *arguments, donates_first=True)
        self.state, done = self.lanes.run(self._program, *arguments)
        if int(self.state.tally.finished) != finished:
            self.crashes.forgive()
        if int(done.status) == BROKEN:
            self._recover()
        count = (int(self.state.tally.finished) - finished) % 2**32
        episodes, updates = self.state.tally.read(count, self.steps), int(done.totals.updates)
        self.steps = counter.to_int(self.state.steps)
        self.episodes += count
        self.updates += updates
        sums = dict(zip(self._cycle.feed.metric_names, done.totals.metrics.tolist(), strict=False))
        at_update = int(self.state.collected) == 0
        return Chunk(int(done.rows), updates, episodes, sums, at_update, bool(done.solved))

    def raise_failure(self) -> None:
        self.lanes.raise_failure()

    def start_from(self, state: LearnerState, steps: int = 0) -> None:
        self.steps = steps
        self.state = self.state._replace(learner=state, steps=jnp.array(counter.from_int(steps)))

    def gauges(self) -> dict[str, Any]:
        return self.lanes.gauges()

    def _save(self, archive: Writer) -> None:
        state = self.state
        for name in _STORED_WHOLE:
            archive.tree(name, getattr(state, name))
        state.tally.save(archive, self.episodes)
        self._cycle.feed.save(archive, state.ring, state.feed)
        self.lanes.save(archive, state.env)

    def _restore(self, archive: Reader) -> int:
        state = self.state
        parts = {name: archive.tree(name, getattr(state, name)) for name in _STORED_WHOLE}
        tally = state.tally.restored(archive)
        ring, feed = self._cycle.feed.restore(archive, state.ring, state.feed)
        env, lost = self.lanes.restore(archive, state.env)
        step, steps = parts.pop("step"), jnp.asarray(counter.from_int(self.steps))
        step = step._replace(
            last=jnp.asarray(np.array(step.last) | np.isin(range(len(step.last)), lost))
        )
        self.state = LoopState(
            env=env, step=step, ring=ring, feed=feed, tally=tally, steps=steps, **parts
        )
        return len(lost)

    def _compile(self, *arguments: Any, donates_first: bool = False) -> Callable[..., Any]:
        started = time.perf_counter()
        try:
            with self.stop.abandonable():
                return compiled(*arguments, donates_first=donates_first)
        finally:
            self.compile_seconds += time.perf_counter() - started

    def _recover(self) -> None:
        if name := first_not_finite(self.state.learner):  # then the actions were at fault
            self.lanes.failure = not_finite(name)
        punished = self.lanes.recover(self.state.step, counter.to_int(self.state.steps))
        self.state = self._mended(self.state, punished, np.float32(self.crashes.reward or 0))

    def _as_data(self, limits: Limits) -> tuple[Any, ...]:
        rows = min(limits.rows, MOST // self.lanes.count)
        counts = [np.int32(max(0, min(n, MOST))) for n in (rows, *limits[1:-1])]
        limits = Limits._make([*counts, np.float32(limits.recent_return)])
        missing = np.int32(max(0, RECENT - self.episodes))
        return limits, missing, self._total_steps
