"""Playing whole episodes with fixed weights.

Episodes are played in rounds of one for each lane, each from a seed of its own. Taking the first
episodes to finish instead would favour short ones.
"""

import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.seeds import Stream, derive_seeds
from paceline.core.types import Clock, PyTree, TimeStep
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.loops.lanes import BROKEN, GO_ON, Lanes
from paceline.loops.pacing import Pacer
from paceline.maths.random import make_key

_MOST_ROWS = 1024


class Played(NamedTuple):
    returns: np.ndarray
    lengths: np.ndarray
    cut: np.ndarray  # still going at the limit


class Round(NamedTuple):
    lane: Lane
    env: PyTree
    step: TimeStep
    key: Array
    alive: Array
    lengths: Array


class Player:
    def __init__(self, learner: Learner, lanes: Lanes, explore: bool) -> None:
        self.learner, self.lanes, self.explore = learner, lanes, explore
        self._begin, self._advance = jax.jit(self._begin_round), jax.jit(self._play_rows)
        self._pacer = Pacer()

    def play(
        self, state: LearnerState, clock: Clock, episodes: int, seed: int, limit: int
    ) -> Played | None:
        """The episodes, or None if a stop was requested first."""
        lanes = self.lanes.count
        rounds = -(-episodes // lanes)
        seeds = derive_seeds(seed, Stream.EVALUATION_ENVS, rounds * lanes).reshape(rounds, lanes)
        wanted = (np.arange(rounds * lanes) < episodes).reshape(rounds, lanes)
        results = []
        for round_seeds, counts in zip(seeds, wanted, strict=True):
            results.append(self._play_round(state, clock, round_seeds, counts, limit))
            if self.lanes.stop.requested:
                return None
        return Played(*(np.concatenate(part)[:episodes] for part in zip(*results, strict=True)))

    def _play_round(
        self, state: LearnerState, clock: Clock, seeds: np.ndarray, wanted: np.ndarray, limit: int
    ) -> Played:
        now = self._begin(state, self.lanes.reset(seeds, once=True), seeds[0], wanted)
        self.lanes.raise_flaw(now.step)
        returns, played = np.zeros(len(seeds)), 0
        while np.any(now.alive.tolist()) and played < limit and not self.lanes.stop.requested:
            rows, started = min(self._pacer.rows, _MOST_ROWS, limit - played), time.perf_counter()
            now, rewards, done, status = self.lanes.run(
                self._advance, state, clock, now, np.int32(rows)
            )
            self._pacer.learn(rows, 0, time.perf_counter() - started)
            self.lanes.raise_failure()
            if int(status) == BROKEN:
                self.lanes.raise_flaw(now.step)
            returns += np.asarray(rewards).sum(axis=0, dtype=np.float64)
            played += int(done)
        return Played(returns, np.asarray(now.lengths), np.asarray(now.alive))

    def _begin_round(self, state: LearnerState, reset: PyTree, seed: Array, wanted: Array) -> Round:
        env, step = self.lanes.begin(reset)
        lane = self.learner.begin(state, self.lanes.count)
        key = make_key(jnp.stack([seed, ~seed]))
        return Round(lane, env, step, key, wanted, jnp.zeros(self.lanes.count, jnp.int32))

    def _play_rows(
        self, state: LearnerState, clock: Clock, now: Round, rows: Array
    ) -> tuple[Any, ...]:
        def row(carry: tuple[Round, Array, Array, Array]) -> tuple[Round, Array, Array, Array]:
            now, rewards, done, _ = carry
            key, act_key = jax.random.split(now.key)
            action, lane, _ = self.learner.act(
                state, now.lane, now.step, act_key, clock, self.explore
            )
            env, step, status = self.lanes.step(now.env, now.step, action)
            status = jnp.where((self.lanes.is_flawed(step) & now.alive).any(), BROKEN, status)
            rewards = rewards.at[done].set(jnp.where(now.alive, step.reward, 0))
            now = Round(lane, env, step, key, now.alive & ~step.last, now.lengths + now.alive)
            return now, rewards, done + 1, status

        start = (now, jnp.zeros((_MOST_ROWS, self.lanes.count)), jnp.int32(0), jnp.int32(GO_ON))
        return jax.lax.while_loop(
            lambda c: c[0].alive.any() & (c[2] < rows) & (c[3] == GO_ON), row, start
        )
