"""Making an environment of the EnvPool package, which is a `VectorEnv`."""

import warnings
from typing import Any

import envpool
from gymnasium.vector import VectorEnv

from paceline.core.errors import UsageError, suggest


def make_envpool(task: str, count: int, seed: int, env_args: dict[str, Any]) -> VectorEnv:
    """EnvPool takes its seed here, and ignores the one that `reset` is given."""
    if task not in (known := envpool.list_all_envs()):
        raise UsageError(f"EnvPool has no environment {task!r}.{suggest(task, known)}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces' bounds
        try:
            return envpool.make_gymnasium(task, num_envs=count, seed=seed, **env_args)
        except TypeError as error:
            raise UsageError(f"envpool/{task} does not take these arguments: {error}") from None
