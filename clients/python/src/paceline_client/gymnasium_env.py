"""Driving a Gymnasium environment."""

from contextlib import suppress
from typing import Any

from paceline_client.client import Client
from paceline_client.errors import RunOver
from paceline_client.spaces import declare, flat_mask

_MASK_KEY, _MASK_METHOD = "action_mask", "action_masks"


def play(
    env: Any,
    address: str | None = None,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> list[float]:
    """Play until the run is over, or for some episodes, and return the returns of whole ones.

    `options` are those of `Client`. An action mask is found where `paceline train` finds it.
    """
    observation, info = env.reset(seed=seed)
    has_method = env.has_wrapper_attr(_MASK_METHOD)
    has_masks = has_method or _MASK_KEY in info
    defaults: dict[str, Any] = {
        "masks": has_masks,
        "max_episode_steps": getattr(env.spec, "max_episode_steps", None),
    }

    def mask(info: dict[str, Any], terminated: bool = False, truncated: bool = False) -> Any:
        if not has_masks or terminated:
            return None
        if _MASK_KEY not in info and has_method:
            return env.get_wrapper_attr(_MASK_METHOD)()
        return info.get(
            _MASK_KEY, flat_mask(declare(env.action_space), None) if truncated else None
        )

    returns: list[float] = []
    spaces = (env.observation_space, env.action_space)
    with suppress(RunOver), Client(address, *spaces, **defaults | options) as agent:
        while len(returns) != episodes:
            action, total = agent.start(observation, mask=mask(info)), 0.0
            while action is not None:
                observation, reward, *ending, info = env.step(action)
                total += float(reward)
                action = agent.step(observation, reward, *ending, mask=mask(info, *ending))
            if agent.is_connected:
                returns.append(total)
            observation, info = env.reset()
    return returns
