"""An environment of the EnvPool package, which is a `VectorEnv`."""

import warnings
from typing import Any

import envpool
from gymnasium.vector import VectorEnv

from paceline.core.errors import UsageError, suggest
from paceline.envs.vector import Vector


class EnvPool(Vector):
    """It takes a seed only when it is made, so a reset with a seed makes it again."""

    def __init__(self, task: str, count: int, seed: int, env_args: dict[str, Any]) -> None:
        if task not in (known := envpool.list_all_envs()):
            raise UsageError(f"EnvPool has no environment {task!r}.{suggest(task, known)}")
        self._task, self._env_args, self.count = task, env_args, count
        self._unplayed_seed: int | None = seed
        super().__init__(self._make(seed), seed=None, remake=self._make, seeds_globals=False)

    def _make(self, seed: int) -> VectorEnv:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces' bounds
            try:
                env = envpool.make_gymnasium(
                    self._task, num_envs=self.count, seed=seed, **self._env_args
                )
            except TypeError as error:
                problem = f"envpool/{self._task} does not take these arguments: {error}"
                raise UsageError(problem) from None
            _ = env.observation_space, env.action_space  # built on first use
        return env

    def _reset_env(self, seed: int) -> tuple[Any, dict[str, Any]]:
        if seed != self._unplayed_seed:
            self.env.close()
            self.env = self._make(seed)
            self.env.reset()  # as the first was, to be looked at
        self._unplayed_seed = None
        return self.env.reset()
