"""Playing a JAX environment at random, vectorised and compiled as it is in training."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from paceline.checking.players import Player, noise_width, random_action
from paceline.core import actions, spaces
from paceline.core.stop import Stop
from paceline.core.types import PyTree, TimeStep
from paceline.envs.batch import JaxBatch
from paceline.envs.crashes import Crashes
from paceline.loops.connect import connect

_ROWS_PER_CALL = 128


class JaxPlayer(Player):
    def __init__(self, batch: JaxBatch) -> None:
        self.env, self.spec, self._lanes = batch.env, batch.spec, connect(batch, Stop(), Crashes())
        self._begin, self._play = jax.jit(self._lanes.begin), jax.jit(self._scan)
        self._seconds: list[float] = []
        self._outcome: Any = None

    def rows(self, seed: int) -> Iterator[TimeStep]:
        lanes, generator = self._lanes, np.random.default_rng(0)
        shape = (_ROWS_PER_CALL, lanes.count, noise_width(self.spec))
        carry = self._begin(lanes.reset(np.arange(seed, seed + lanes.count, dtype=np.uint32)))
        self._outcome, stepped = jax.eval_shape(self._observations)
        yield jax.device_get(carry[1])
        self._outcome = stepped
        while True:
            noise = generator.random(shape, np.float32)
            started = time.perf_counter()
            carry, rows = jax.block_until_ready(self._play(carry, noise))
            self._seconds.append(time.perf_counter() - started)
            columns, layout = jax.tree.flatten(jax.device_get(rows))
            yield from (jax.tree.unflatten(layout, row) for row in zip(*columns, strict=True))

    def outcome(self) -> Any:
        """Only shapes and dtypes, which are the same for every step."""
        return (self._outcome,)

    def costs(self) -> tuple[float | None, float | None]:
        """A reset is part of every compiled step. The first call is left out, as it compiles."""
        if len(self._seconds) < 2:
            return None, None
        return statistics.median(self._seconds[1:]) / _ROWS_PER_CALL / self._lanes.count, None

    def _scan(self, carry: PyTree, noise: jax.Array) -> PyTree:
        def one(carry: PyTree, noise: jax.Array) -> tuple[PyTree, TimeStep]:
            state, previous = carry
            action = random_action(self.spec, previous.mask, noise, jnp)
            state, row, _ = self._lanes.step(state, previous, action)
            return (state, row), row

        return jax.lax.scan(one, carry, noise)

    def _observations(self) -> tuple[PyTree, PyTree]:
        space, key = self.spec.action_space, jax.random.key(0)
        action = random_action(self.spec, None, jnp.zeros((1, noise_width(self.spec))), jnp)
        chosen = spaces.assemble(space, (part[0] for part in actions.to_env(space, action, jnp)))
        state, observation = self.env.reset(key)
        later = self.env.step(jax.tree.map(jnp.asarray, state), chosen, key)[1]
        return self._as_arrays(observation), self._as_arrays(later)

    def _as_arrays(self, observation: PyTree) -> PyTree:
        return spaces.map_space(
            lambda path, _: jnp.asarray(spaces.pick(observation, path)), self.spec.observation_space
        )
