"""Driving a Gymnasium environment."""

import itertools
from contextlib import suppress
from typing import Any

from paceline_client.client import Client
from paceline_client.errors import RunOver

_MASK_KEY, _MASK_METHOD = "action_mask", "action_masks"


def play(
    env: Any,
    address: str | None = None,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> list[float]:
    """Play until the run is over, or for some episodes, and return their returns.

    `options` are those of `Client`. An action mask is found where `paceline train` finds it.
    """
    observation, info = env.reset(seed=seed)
    has_method = env.has_wrapper_attr(_MASK_METHOD)
    has_masks = has_method or _MASK_KEY in info
    defaults: dict[str, Any] = {
        "masks": has_masks,
        "max_episode_steps": getattr(env.spec, "max_episode_steps", None),
    }

    def mask(info: dict[str, Any], terminated: bool = False) -> Any:
        if _MASK_KEY in info or not has_method or terminated:
            return info.get(_MASK_KEY)
        return env.get_wrapper_attr(_MASK_METHOD)()

    returns: list[float] = []
    spaces = (env.observation_space, env.action_space)
    with suppress(RunOver), Client(address, *spaces, **defaults | options) as agent:
        for number in itertools.count():
            if number == episodes:
                break
            if number:
                observation, info = env.reset()
            action, total = agent.start(observation, mask=mask(info)), 0.0
            while action is not None:
                observation, reward, terminated, truncated, info = env.step(action)
                total += float(reward)
                action = agent.step(
                    observation, reward, terminated, truncated, mask=mask(info, terminated)
                )
            returns.append(total)
    return returns
