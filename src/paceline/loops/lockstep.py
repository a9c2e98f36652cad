"""One compiled loop of acting, stepping and learning, for every algorithm and environment.

Python gets control back between chunks. All that decides where a chunk ends is passed as data and
nothing else depends on it, so results are the same wherever the loop pauses.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.errors import not_finite
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.types import Clock, PyTree, TimeStep
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.loops.feeds import Fed, Feed, Totals, feed_for
from paceline.loops.lanes import BROKEN, GO_ON, Lanes
from paceline.loops.loop import MOST, Chunk, Limits, Loop
from paceline.loops.tally import RECENT, Tally
from paceline.maths import counter
from paceline.maths.random import make_key
from paceline.maths.trees import first_not_finite, select, strongly_typed
from paceline.replay.ring import RingState, Row
from paceline.runtime.compiling import compiled
from paceline.storage.archive import Reader, Writer

_STORED_WHOLE = ("learner", "lane", "step", "key", "collected")


class LoopState(NamedTuple):
    learner: LearnerState
    lane: Lane
    env: PyTree
    step: TimeStep
    ring: RingState
    feed: PyTree
    tally: Tally
    key: Array
    steps: Array  # a counter
    collected: Array  # rows since the last update


class Done(NamedTuple):
    """What has happened in the current chunk."""

    rows: Array
    steps: Array
    totals: Totals
    status: Array
    reached: Array
    solved: Array


class Lockstep(Loop):
    is_repeatable = True

    def __init__(
        self,
        learner: Learner,
        lanes: Lanes,
        seed: int,
        total_steps: int,
        make_feed: Callable[[Learner, Row], Feed] = feed_for,
    ) -> None:
        """Resets the environments. The loop itself is compiled for its first chunk."""
        self.learner, self.lanes, self.stop = learner, lanes, lanes.stop
        self.crashes, self.compile_seconds = lanes.crashes, 0.0
        self._total_steps, self._make_feed = np.float32(total_steps), make_feed
        self._feed: Feed  # made while `_init` is traced, once the shape of a row is known
        self._program: Callable[..., Any] | None = None
        self._mended = jax.jit(self._mend, donate_argnums=0)
        reset = lanes.reset(derive_seeds(seed, Stream.TRAINING_ENVS, lanes.count))
        arguments = derive_seeds(seed, Stream.AGENT, 2), reset
        self.state: LoopState = self._compile(self._init, *arguments)(*arguments)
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
            self._program = self._compile(self._advance, *arguments, donates_first=True)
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
        sums = dict(zip(self._feed.metric_names, done.totals.metrics.tolist(), strict=False))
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
        self._feed.save(archive, state.ring, state.feed)
        self.lanes.save(archive, state.env)

    def _restore(self, archive: Reader) -> int:
        state = self.state
        parts = {name: archive.tree(name, getattr(state, name)) for name in _STORED_WHOLE}
        tally = state.tally.restored(archive)
        ring, feed = self._feed.restore(archive, state.ring, state.feed)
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

    def _mend(self, state: LoopState, punished: Array, reward: Array) -> LoopState:
        """Each flawed lane gets an ending with the crash reward, or a row that is no step at all.

        That is both a first and a last, so it cuts off the episode before it.
        """

        def repaired(before: TimeStep, broken: TimeStep) -> TimeStep:
            ends = punished & ~before.last
            stand_in = before._replace(
                reward=ends * reward, first=~ends, last=jnp.ones_like(ends), terminal=ends
            )
            return select(self.lanes.is_flawed(broken), stand_in, broken)

        ring, step = self._feed.ring.amend(state.ring, repaired)
        ends = punished & step.terminal
        steps = counter.add(state.steps, ends.sum())
        ending = step._replace(reward=ends * reward, first=jnp.zeros_like(ends), last=ends)
        tally = state.tally._replace(lengths=state.tally.lengths - 1).record(ending, steps)
        return state._replace(ring=ring, step=step, steps=steps, tally=tally)

    def _as_data(self, limits: Limits) -> tuple[Any, ...]:
        rows = min(limits.rows, MOST // self.lanes.count)
        counts = [np.int32(max(0, min(n, MOST))) for n in (rows, *limits[1:-1])]
        limits = Limits._make([*counts, np.float32(limits.recent_return)])
        missing = np.int32(max(0, RECENT - self.episodes))
        return limits, missing, self._total_steps

    def _init(self, seed: Array, reset: PyTree) -> LoopState:
        key, init_key = jax.random.split(make_key(seed))
        learner, lanes = self.learner.init(init_key), self.lanes.count
        lane = self.learner.begin(learner, lanes)
        env, step = self.lanes.begin(reset)
        clock = Clock(jnp.float32(0), jnp.float32(0))
        decision = jax.eval_shape(lambda: self.learner.act(learner, lane, step, key, clock, True))
        self._feed = self._make_feed(self.learner, Row(decision.action, decision.extras, step))
        ring, feed = self._feed.ring.init(step), self._feed.init()
        steps = jnp.asarray(counter.from_int(0))
        state = LoopState(
            learner, lane, env, step, ring, feed, Tally.empty(lanes), key, steps, jnp.int32(0)
        )
        return strongly_typed(state)

    def _advance(
        self, state: LoopState, limits: Limits, missing: Array, total_steps: Array
    ) -> tuple[LoopState, Done]:
        """`missing` is how many episodes must still finish before a recent mean exists."""
        rollout, finished_before = self._feed.rollout, state.tally.finished

        def episodes(state: LoopState) -> Array:
            return (state.tally.finished - finished_before).astype(jnp.int32)

        def may_step(carry: tuple[LoopState, Done]) -> Array:
            state, done = carry
            has_room = (done.rows < limits.rows) & (episodes(state) <= state.tally.room)
            return has_room & (done.status == GO_ON) & ~done.reached

        def learn(carry: tuple[LoopState, Done]) -> tuple[LoopState, Done]:
            state, done = self._learn(*carry, total_steps)
            solved = (episodes(state) >= missing) & (
                state.tally.recent_mean() >= limits.recent_return
            )
            reached = solved | ~done.totals.sound
            reached |= (done.steps >= limits.steps) | (episodes(state) >= limits.episodes)
            reached |= done.totals.updates >= limits.updates
            return state, done._replace(reached=reached, solved=solved)

        def cycle(carry: tuple[LoopState, Done]) -> tuple[LoopState, Done]:
            carry = jax.lax.while_loop(
                lambda c: (c[0].collected < rollout) & may_step(c),
                lambda c: self._collect(*c, total_steps),
                carry,
            )
            # A loop that runs at most once: unlike `cond`, it updates large arrays in place.
            return jax.lax.while_loop(
                lambda c: (c[0].collected == rollout) & (c[1].status == GO_ON), learn, carry
            )

        zero, no = jnp.int32(0), jnp.bool_(False)
        done = Done(zero, zero, Totals.empty(), jnp.int32(GO_ON), no, no)
        after, done = jax.lax.while_loop(may_step, cycle, (state, done))
        return after._replace(learner=select(done.totals.sound, after.learner, state.learner)), done

    def _collect(self, state: LoopState, done: Done, total_steps: Array) -> tuple[LoopState, Done]:
        key, act_key = jax.random.split(state.key)
        clock = _clock(state, total_steps)
        action, lane, extras = self.learner.act(
            state.learner, state.lane, state.step, act_key, clock, explore=True
        )
        env, step, status = self.lanes.step(state.env, state.step, action)
        sound = ~self.lanes.is_flawed(step)
        status = jnp.where(sound.all(), status, BROKEN)
        real = (sound & ~state.step.last & ~step.first).sum()
        counted = step._replace(reward=jnp.where(sound, step.reward, 0), last=step.last & sound)
        steps = counter.add(state.steps, real)
        state = state._replace(
            lane=lane,
            env=env,
            step=step,
            ring=self._feed.ring.push(state.ring, Row(action, extras, step)),
            tally=state.tally.record(counted, steps),
            key=key,
            steps=steps,
            collected=state.collected + 1,
        )
        return state, done._replace(rows=done.rows + 1, steps=done.steps + real, status=status)

    def _learn(self, state: LoopState, done: Done, total_steps: Array) -> tuple[LoopState, Done]:
        key, learn_key = jax.random.split(state.key)
        fed = Fed(state.learner, state.feed, done.totals)
        # This adds 0, but XLA cannot tell. It would move all that depends only on the ring out of
        # the loop round this call, and so run a CNN's first layers at every pause.
        ring = state.ring._replace(head=state.ring.head + state.collected - self._feed.rollout)
        fed = self._feed.learn(fed, ring, learn_key, _clock(state, total_steps))
        state = state._replace(learner=fed.learner, feed=fed.feed, key=key, collected=jnp.int32(0))
        return state, done._replace(totals=fed.totals)


def _clock(state: LoopState, total_steps: Array) -> Clock:
    steps = counter.to_float(state.steps)
    return Clock(steps, steps / total_steps)
