"""Driving Gymnasium environments."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from paceline_client.client import Client, Step
from paceline_client.errors import RunOver
from paceline_client.spaces import declare, flat_mask

_MASK_KEY, _MASK_METHOD = "action_mask", "action_masks"
_HALVED_FROM = 8  # environments; with fewer, a second message costs more than the wait it saves


class _Player:
    def __init__(self, env: Any, seed: int | None) -> None:
        self.env, self._opening = env, env.reset(seed=seed)
        self._has_method = env.has_wrapper_attr(_MASK_METHOD)
        self.has_masks = self._has_method or _MASK_KEY in self._opening[1]
        self.total = 0.0

    def start(self) -> Step:
        observation, info = self._opening or self.env.reset()
        self._opening, self.total = None, 0.0
        return Step(observation, mask=self._mask(info) if self.has_masks else None)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = float(reward)
        self.total += reward
        mask = self._mask(info, truncated) if self.has_masks and not terminated else None
        return Step(observation, reward, terminated, truncated, mask)

    def _mask(self, info: dict[str, Any], truncated: bool = False) -> Any:
        if _MASK_KEY in info:
            return info[_MASK_KEY]
        if self._has_method:
            return self.env.get_wrapper_attr(_MASK_METHOD)()
        return flat_mask(declare(self.env.action_space), None) if truncated else None


def play(
    env: Any,
    address: str | None = None,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> list[float]:
    """Play until the run is over, or for some episodes, and return the returns of whole ones.

    `env` is an environment, or a list of them that share the connection. Half of a list is stepped
    while the server answers the other half. Their seeds count up from `seed`.

    `options` are those of `Client`. An action mask is found where `paceline train` finds it.
    """
    envs = list(env) if isinstance(env, Sequence) else [env]
    if not envs or len(set(map(id, envs))) < len(envs):
        raise ValueError("play needs one or more environments, each a separate object.")
    players = [_Player(each, None if seed is None else seed + i) for i, each in enumerate(envs)]
    limits = [getattr(each.spec, "max_episode_steps", None) or 0 for each in envs]
    defaults: dict[str, Any] = {
        "masks": players[0].has_masks,
        "max_episode_steps": max(limits) if all(limits) else None,
    }
    returns: list[float] = []
    spaces = (envs[0].observation_space, envs[0].action_space)
    with suppress(RunOver), Client(address, *spaces, **defaults | options) as client:
        _take_turns(client, players, episodes, returns)
    return returns


def _take_turns(
    client: Client, players: list[_Player], episodes: int | None, returns: list[float]
) -> None:
    """No more episodes begin than are wanted, as the first to end would be the short ones."""
    playing: set[int] = set()
    awaited: deque[range] = deque()

    def advance(group: range, actions: dict[int, Any]) -> None:
        steps = {}
        for number in group:
            player = players[number]
            if (action := actions.get(number)) is not None:
                steps[number] = player.step(action)
                continue
            if number in playing:
                playing.remove(number)
                returns.append(player.total)
            if episodes is None or len(returns) + len(playing) < episodes:
                playing.add(number)
                steps[number] = player.start()
        if steps:
            client.send(steps)
            awaited.append(group)

    groups = 2 if len(players) >= _HALVED_FROM else 1
    for first in range(groups):
        advance(range(first, len(players), groups), {})
    while awaited:
        actions = client.receive()
        assert actions is not None
        if not client.is_connected:
            playing.clear()
        advance(awaited.popleft(), actions)
