"""Comparing the actions of an exported file with those of the live policy."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Box

from paceline.core import spaces
from paceline.core.errors import RunError
from paceline.exporting.trials import Trial, make_episodes
from paceline.policy.policy import Policy

_TOLERANCE = 1e-3  # of an action's size plus half its range
# Rounding can decide between two choices that score the same. That is too rare to happen twice.
_TIES = 1

# From episodes to the action on each step of each.
type Player = Callable[[list[list[Trial]]], list[list[Any]]]


def play_in_turn(policy: Any, episodes: list[list[Trial]]) -> list[list[Any]]:
    """For anything that has a policy's `act`."""
    played: list[list[Any]] = []
    for episode in episodes:
        played.append([])
        memory = None
        for observation, mask in episode:
            action, memory = policy.act(observation, memory, mask=mask)
            played[-1].append(action)
    return played


def compare(policy: Policy, play_file: Player) -> int:
    """Raise if the file acts otherwise than the policy. Returns the number of steps compared."""
    episodes = make_episodes(policy)
    # By default, an accelerator multiplies with fewer digits than the file's runtime does.
    with jax.default_matmul_precision(None if jax.default_backend() == "cpu" else "highest"):
        live = play_in_turn(policy, episodes)
    played = [list(chain.from_iterable(each)) for each in (live, play_file(episodes))]

    for path, leaf in spaces.leaves(policy.action_space):
        expected, found = (np.array([spaces.pick(a, path) for a in each], float) for each in played)
        allowed = _allowed(leaf, expected) if isinstance(leaf, Box) else 0
        wrong = np.argwhere(~(np.abs(found - expected) <= allowed))
        if len(wrong) > (0 if np.dtype(leaf.dtype).kind == "f" else _TIES):
            at = tuple(wrong[0])
            raise RunError(
                f"The exported policy gives {found[at]:g} for {spaces.label('action', path)} where "
                f"the live one gives {expected[at]:g}. They differ on {len(set(wrong[:, 0]))} of "
                f"{len(expected)} steps, so nothing was written."
            )
    return len(played[0])


def _allowed(box: Box, expected: np.ndarray) -> np.ndarray:
    half_range = box.high.astype(float) / 2 - box.low.astype(float) / 2
    # Without bounds, an action is the network's own output, whose scale is 1.
    return _TOLERANCE * (np.abs(expected) + np.where(half_range < 1e29, half_range, 1))
