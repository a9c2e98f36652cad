"""The compiled part of the lockstep loop: acting, stepping and learning, as pure functions.

All that decides where a chunk ends is passed as data and nothing else depends on it, so results are
the same wherever the loop pauses.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Clock, PyTree, TimeStep
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.loops.feeds import Fed, Feed, MakeFeed, Totals
from paceline.loops.lanes import BROKEN, GO_ON, Lanes
from paceline.loops.loop import Limits
from paceline.loops.tally import Tally
from paceline.maths import counter
from paceline.maths.random import make_key
from paceline.maths.trees import select, strongly_typed
from paceline.replay.ring import RingState, Row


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


class Cycle:
    def __init__(self, learner: Learner, lanes: Lanes, make_feed: MakeFeed) -> None:
        self._learner, self._lanes, self._make_feed = learner, lanes, make_feed
        self.feed: Feed  # made while `begin` is traced, once the shape of a row is known

    def begin(self, seed: Array, reset: PyTree) -> LoopState:
        key, init_key = jax.random.split(make_key(seed))
        learner, lanes = self._learner.init(init_key), self._lanes.count
        lane = self._learner.begin(learner, lanes)
        env, step = self._lanes.begin(reset)
        clock = Clock(jnp.float32(0), jnp.float32(0))
        decision = jax.eval_shape(lambda: self._learner.act(learner, lane, step, key, clock, True))
        self.feed = self._make_feed(self._learner, Row(decision.action, decision.extras, step))
        ring, feed = self.feed.ring.init(step), self.feed.init()
        steps = jnp.asarray(counter.from_int(0))
        state = LoopState(
            learner, lane, env, step, ring, feed, Tally.empty(lanes), key, steps, jnp.int32(0)
        )
        return strongly_typed(state)

    def advance(
        self, state: LoopState, limits: Limits, missing: Array, total_steps: Array
    ) -> tuple[LoopState, Done]:
        """`missing` is how many episodes must still finish before a recent mean exists."""
        rollout, finished_before = self.feed.rollout, state.tally.finished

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
        action, lane, extras = self._learner.act(
            state.learner, state.lane, state.step, act_key, clock, explore=True
        )
        env, step, status = self._lanes.step(state.env, state.step, action)
        sound = ~self._lanes.is_flawed(step)
        status = jnp.where(sound.all(), status, BROKEN)
        real = (sound & ~state.step.last & ~step.first).sum()
        counted = step._replace(reward=jnp.where(sound, step.reward, 0), last=step.last & sound)
        steps = counter.add(state.steps, real)
        state = state._replace(
            lane=lane,
            env=env,
            step=step,
            ring=self.feed.ring.push(state.ring, Row(action, extras, step)),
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
        ring = state.ring._replace(head=state.ring.head + state.collected - self.feed.rollout)
        fed = self.feed.learn(fed, ring, learn_key, _clock(state, total_steps))
        state = state._replace(learner=fed.learner, feed=fed.feed, key=key, collected=jnp.int32(0))
        return state, done._replace(totals=fed.totals)

    def mend(self, state: LoopState, punished: Array, reward: Array) -> LoopState:
        """Each flawed lane gets an ending with the crash reward, or a row that is no step at all.

        That is both a first and a last, so it cuts off the episode before it.
        """

        def repaired(before: TimeStep, broken: TimeStep) -> TimeStep:
            ends = punished & ~before.last
            stand_in = before._replace(
                reward=ends * reward, first=~ends, last=jnp.ones_like(ends), terminal=ends
            )
            return select(self._lanes.is_flawed(broken), stand_in, broken)

        ring, step = self.feed.ring.amend(state.ring, repaired)
        ends = punished & step.terminal
        steps = counter.add(state.steps, ends.sum())
        ending = step._replace(reward=ends * reward, first=jnp.zeros_like(ends), last=ends)
        tally = state.tally._replace(lengths=state.tally.lengths - 1).record(ending, steps)
        return state._replace(ring=ring, step=step, steps=steps, tally=tally)


def _clock(state: LoopState, total_steps: Array) -> Clock:
    steps = counter.to_float(state.steps)
    return Clock(steps, steps / total_steps)
