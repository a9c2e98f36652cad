"""Playing whole episodes with fixed weights.

Episodes are played in rounds of one for each lane, each from a seed of its own. Taking the first
episodes to finish instead would favour short ones.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Abandoned
from paceline.core.types import Clock, PyTree, TimeStep
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.loops.lanes import BROKEN, GO_ON, Lanes
from paceline.loops.pacing import Pacer
from paceline.maths.random import make_key
from paceline.runtime.compiling import compiled

# Where an environment states no limit. Atari's own, 27,000 steps, is within it.
ENDLESS_AFTER = 30_000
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
    broken: Array  # the lanes that were alive until a flaw in the newest row


class Player:
    def __init__(self, learner: Learner, lanes: Lanes, explore: bool) -> None:
        self.learner, self.lanes, self.explore = learner, lanes, explore
        self._programs: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._pacer = Pacer()

    def play(
        self, state: LearnerState, clock: Clock, episodes: int, seed: int, limit: int
    ) -> Played:
        """Raises `Abandoned` if a stop is requested first."""
        return next(filter(None, self.playing(state, clock, episodes, seed, limit)))

    def playing(
        self, state: LearnerState, clock: Clock, episodes: int, seed: int, limit: int
    ) -> Iterator[Played | None]:
        """None after each short stretch of work, and then the episodes."""
        lanes = self.lanes.count
        rounds = -(-episodes // lanes)
        seeds = derive_seeds(seed, Stream.EVALUATION_ENVS, rounds * lanes).reshape(rounds, lanes)
        wanted = (np.arange(rounds * lanes) < episodes).reshape(rounds, lanes)
        results = []
        for round_seeds, counts in zip(seeds, wanted, strict=True):
            reset = self.lanes.reset(round_seeds, once=True)
            now = self._run(self._begin_round, state, reset, round_seeds[0], counts)
            self.lanes.raise_flaw(now.step)
            returns, lengths, played = np.zeros(lanes), np.zeros(lanes, int), 0
            while np.any(now.alive.tolist()) and played < limit:
                now, rows = self._play_stretch(state, clock, now, limit - played, returns, lengths)
                played += rows
                yield None
            results.append(Played(returns, lengths, np.asarray(now.alive)))
        crashes, is_any_cut = self.lanes.crashes, any(part.cut.any() for part in results)
        has_result = crashes.has_ended_an_episode or crashes.reward is not None or is_any_cut
        if crashes.latest and not has_result:
            raise crashes.latest
        yield Played(*(np.concatenate(part)[:episodes] for part in zip(*results, strict=True)))

    def _play_stretch(
        self,
        state: LearnerState,
        clock: Clock,
        now: Round,
        most_rows: int,
        returns: np.ndarray,
        lengths: np.ndarray,
    ) -> tuple[Round, int]:
        """Adds to `returns` and `lengths`."""
        lanes, started = self.lanes, time.perf_counter()
        rows = min(self._pacer.rows, _MOST_ROWS, most_rows)
        were_alive = np.asarray(now.alive)
        now, rewards, done, status = self._run(self._play_rows, state, clock, now, np.int32(rows))
        self._pacer.learn(rows, 0, time.perf_counter() - started)
        returns += np.asarray(rewards).sum(axis=0, dtype=np.float64)
        lengths += np.asarray(now.lengths)
        lanes.crashes.steps += int(np.sum(now.lengths.tolist()))
        broken = np.asarray(now.broken)
        if (were_alive & ~np.asarray(now.alive) & ~broken).any():
            lanes.crashes.forgive()
        if int(status) == BROKEN:
            punished = lanes.recover(now.step, lanes.crashes.steps, broken) & broken
            returns += punished * (lanes.crashes.reward or 0)
            lengths += punished
        lanes.raise_failure()
        if lanes.stop.requested:
            raise Abandoned
        return now, int(done)

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if function not in self._programs:
            with self.lanes.stop.abandonable():
                self._programs[function] = compiled(function, *arguments)
        return self.lanes.run(self._programs[function], *arguments)

    def _begin_round(self, state: LearnerState, reset: PyTree, seed: Array, wanted: Array) -> Round:
        env, step = self.lanes.begin(reset)
        lane = self.learner.begin(state, self.lanes.count)
        key = make_key(jnp.stack([seed, ~seed]))
        return Round(lane, env, step, key, wanted, jnp.zeros(len(wanted), jnp.int32), ~wanted)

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
            broken = self.lanes.is_flawed(step) & now.alive
            real = now.alive & ~broken & ~step.first  # a crash may have reset it too
            rewards = rewards.at[done].set(jnp.where(real, step.reward, 0))
            now = Round(lane, env, step, key, real & ~step.last, now.lengths + real, broken)
            return now, rewards, done + 1, jnp.where(broken.any(), BROKEN, status)

        now = now._replace(lengths=jnp.zeros_like(now.lengths))
        start = (now, jnp.zeros((_MOST_ROWS, self.lanes.count)), jnp.int32(0), jnp.int32(GO_ON))
        return jax.lax.while_loop(
            lambda c: c[0].alive.any() & (c[2] < rows) & (c[3] == GO_ON), row, start
        )
