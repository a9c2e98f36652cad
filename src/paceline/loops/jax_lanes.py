"""A pure environment, vectorised and compiled into the loop."""

import inspect
from annotationlib import Format
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core import actions, spaces
from paceline.core.errors import UsageError
from paceline.core.stop import Stop
from paceline.core.types import Action, PyTree, TimeStep
from paceline.envs import masks
from paceline.envs.batch import JaxBatch
from paceline.envs.crashes import Crashes
from paceline.loops.lanes import GO_ON, Lanes, Stepped
from paceline.maths.random import as_default_key, make_key
from paceline.maths.trees import select
from paceline.storage.archive import MisfitError, Reader, Writer


class LaneState(NamedTuple):
    env: PyTree
    key: Array
    length: Array


class JaxLanes(Lanes):
    def __init__(self, batch: JaxBatch, stop: Stop, crashes: Crashes) -> None:
        super().__init__(batch.spec, batch.count, stop, crashes)
        self._env = batch.env
        try:
            signature = inspect.signature(self._env.step, annotation_format=Format.STRING)
            signature.bind("state", "action", "key")
        except TypeError:
            raise UsageError(
                f"{type(self._env).__name__} is not a subclass of gymnasium.Env, and its step() "
                "does not take (state, action, key) as a JAX environment's does."
            ) from None

    def reset(self, seeds: np.ndarray, once: bool = False) -> PyTree:
        return seeds

    def begin(self, reset: PyTree) -> tuple[PyTree, TimeStep]:
        def one(seed: Array) -> tuple[LaneState, TimeStep]:
            key, env_key = jax.random.split(make_key(jnp.stack([seed, seed])))
            state, step = self._start(env_key)
            # The loop needs one type throughout, and a reset often gives 0 where a step gives 0.5.
            space = self.spec.action_space
            groups, dimensions = len(actions.choice_counts(space)), actions.dimensions(space)
            action = Action(jnp.zeros(groups, jnp.int32), jnp.zeros(dimensions))
            later, _ = jax.eval_shape(self._continue, state, action, env_key, jnp.int32(0))
            state = jax.tree.map(_cast_for, state, later)
            return LaneState(state, key, jnp.int32(0)), step

        return jax.vmap(one)(reset)

    def step(self, state: PyTree, previous: TimeStep, action: Action) -> Stepped:
        def one(lane: LaneState, ended: Array, action: Action) -> tuple[LaneState, TimeStep]:
            key, env_key = jax.random.split(lane.key)
            length = jnp.where(ended, 0, lane.length + 1)
            going = self._continue(lane.env, action, env_key, length)
            env, step = select(ended, self._start(env_key), going)
            return LaneState(env, key, length), step

        return Stepped(*jax.vmap(one)(state, previous.last, action), jnp.int32(GO_ON))

    def save(self, archive: Writer, state: PyTree) -> None:
        archive.tree("environment", state.env)
        archive.tree("environment_keys", state.key)
        archive.tree("environment_lengths", state.length)

    def restore(self, archive: Reader, state: PyTree) -> tuple[PyTree, list[int]]:
        key = archive.tree("environment_keys", state.key)
        length = archive.tree("environment_lengths", state.length)
        try:
            return LaneState(archive.tree("environment", state.env), key, length), []
        except MisfitError:  # its author or its package has changed what it holds
            return state._replace(key=key), list(range(self.count))

    def _start(self, key: Array) -> tuple[PyTree, TimeStep]:
        state, observation = self._env.reset(as_default_key(key))
        return self._row(state, observation, 0, first=True, terminated=False, truncated=False)

    def _continue(
        self, state: PyTree, action: Action, key: Array, length: Array
    ) -> tuple[PyTree, TimeStep]:
        space = self.spec.action_space
        chosen = spaces.assemble(space, actions.to_env(space, action, jnp))
        state, observation, reward, terminated, truncated = self._env.step(
            state, chosen, as_default_key(key)
        )
        if self.spec.episode_limit is not None:
            truncated = jnp.logical_or(truncated, length >= self.spec.episode_limit)
        return self._row(state, observation, reward, False, terminated, truncated)

    def _row(
        self,
        state: PyTree,
        observation: PyTree,
        reward: Any,
        first: bool,
        terminated: Any,
        truncated: Any,
    ) -> tuple[PyTree, TimeStep]:
        def stored(path: spaces.Path, leaf: spaces.Leaf) -> Array:
            value = jnp.asarray(spaces.pick(observation, path))
            if value.shape != leaf.shape:
                name = spaces.label("observation", path)
                raise UsageError(f"{name} has shape {value.shape}, but its space is {leaf}.")
            return value.astype(spaces.stored_dtype(leaf))

        mask = None
        if source := self.spec.mask_source:
            given = self._env.action_masks(state) if source == "method" else observation[masks.KEY]
            mask = actions.flatten_mask(self.spec.action_space, given, jnp)
        terminal, cut = (jnp.asarray(flag, bool).reshape(()) for flag in (terminated, truncated))
        return jax.tree.map(jnp.asarray, state), TimeStep(
            spaces.map_space(stored, self.spec.observation_space),
            jnp.asarray(reward, jnp.float32).reshape(()),
            jnp.bool_(first),
            terminal | cut,
            terminal,
            mask,
        )


def _cast_for(value: Array, later: jax.ShapeDtypeStruct) -> Array:
    if jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        return value
    return jax.lax.convert_element_type(value, jnp.result_type(value, later.dtype))
