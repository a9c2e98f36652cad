"""Making an environment of the EnvPool package, which is a `VectorEnv`."""

import warnings
from typing import Any

import envpool

from paceline.core.errors import UsageError, suggest
from paceline.envs.vector import Vector


def open_envpool(task: str, count: int, seed: int, env_args: dict[str, Any]) -> Vector:
    """EnvPool takes its seed here, and ignores the one that `reset` is given."""
    if task not in (known := envpool.list_all_envs()):
        raise UsageError(f"EnvPool has no environment {task!r}.{suggest(task, known)}")

    def make(seed: int) -> Any:
        try:
            return envpool.make_gymnasium(task, num_envs=count, seed=seed, **env_args)
        except TypeError as error:
            raise UsageError(f"envpool/{task} does not take these arguments: {error}") from None

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces' bounds
        return Vector(make(seed), seed=None, remake=make)
