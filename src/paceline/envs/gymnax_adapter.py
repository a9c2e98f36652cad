"""An environment of the gymnax package, as a JAX environment."""

import dataclasses
from typing import Any

import gymnax
import numpy as np
from gymnasium import Space, spaces
from gymnax.environments import spaces as their_spaces
from jax import Array

from paceline.core.errors import UsageError, suggest
from paceline.core.types import PyTree


class GymnaxEnv:
    """`env_args` go to the environment's parameters where it has them, else to its constructor."""

    def __init__(self, task: str, env_args: dict[str, Any], max_episode_steps: int | None) -> None:
        if task not in gymnax.registered_envs:
            raise UsageError(
                f"gymnax has no environment {task!r}.{suggest(task, gymnax.registered_envs)}"
            )
        names = {field.name for field in dataclasses.fields(gymnax.make(task)[1])}
        try:
            self._env, params = gymnax.make(
                task, **{key: value for key, value in env_args.items() if key not in names}
            )
        except TypeError as error:
            raise UsageError(f"gymnax/{task} does not take these arguments: {error}") from None
        changes = {key: value for key, value in env_args.items() if key in names}
        if max_episode_steps is not None:
            changes["max_steps_in_episode"] = max_episode_steps
        self._params = dataclasses.replace(params, **changes)
        self.max_episode_steps = int(self._params.max_steps_in_episode)
        self.observation_space = _converted(self._env.observation_space(self._params))
        self.action_space = _converted(self._env.action_space(self._params))

    def reset(self, key: Array) -> tuple[PyTree, PyTree]:
        observation, state = self._env.reset_env(key, self._params)
        return state, observation

    def step(self, state: PyTree, action: PyTree, key: Array) -> tuple[Any, ...]:
        # Not `step`, which would put the next episode's first observation in place of the last.
        observation, state, reward, terminated, _ = self._env.step_env(
            key, state, action, self._params
        )
        return state, observation, reward, terminated, self._env.is_truncated(state, self._params)


def _converted(space: Any) -> Space:
    if isinstance(space, their_spaces.Discrete):
        return spaces.Discrete(int(space.n))
    if isinstance(space, their_spaces.Dict):
        return spaces.Dict({key: _converted(part) for key, part in space.spaces.items()})
    if isinstance(space, their_spaces.Tuple):
        return spaces.Tuple([_converted(part) for part in space.spaces])
    low, high = (np.full(space.shape, bound, np.float32) for bound in (space.low, space.high))
    return spaces.Box(low, high, space.shape)
