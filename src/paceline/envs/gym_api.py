"""Holding one environment to Gymnasium's interface, and reading its `Spec`."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.envs.batch import checked_spec
from paceline.envs.wrappers import deployed_wrappers, layers

_OLD_API = (
    "Paceline needs Gymnasium's interface: reset(seed=...) returns (observation, info), and step() "
    "returns (observation, reward, terminated, truncated, info)."
)


def spec_of(env: gym.Env, seed: int) -> Spec:
    """It resets the environment, to see whether a mask is offered."""
    spec = checked_spec(
        getattr(env, "observation_space", None),
        getattr(env, "action_space", None),
        _episode_limit(env),
    )
    spec = replace(spec, wrappers=deployed_wrappers(env))
    _, info = reset(env, seed)
    return masks.with_mask_source(spec, info, env.has_wrapper_attr(masks.METHOD))


def reset(env: gym.Env, seed: int | None) -> tuple[Any, dict[str, Any]]:
    try:
        outcome = env.reset(seed=seed)
    except TypeError as error:
        if "reset() got an unexpected keyword argument" in str(error):
            raise UsageError(f"{error}. It must take both seed and options. {_OLD_API}") from None
        raise
    if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
        raise UsageError(f"reset() did not return an observation and an info dict. {_OLD_API}")
    return outcome


def mended(outcome: Any) -> tuple[Any, ...]:
    """A step's outcome whose reward is an array of one number. Anything else is refused."""
    if not isinstance(outcome, tuple | list) or len(outcome) != 5:
        raise UsageError(f"step() did not return five values. {_OLD_API}") from None
    reward = np.asarray(outcome[1])
    if reward.size != 1 or reward.dtype.kind not in "biuf":
        raise UsageError(f"The reward must be one number, not {outcome[1]!r}.") from None
    return outcome[0], float(reward.item()), *outcome[2:]


def _episode_limit(env: gym.Env) -> int | None:
    limits = (layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit))
    return min(limits, default=None)
