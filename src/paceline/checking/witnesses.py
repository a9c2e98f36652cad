"""Finding the wrappers that change observations or actions, though nothing about them says so."""

from contextlib import ExitStack
from copy import deepcopy
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import jax
import numpy as np

from paceline.checking.seeding import SEED
from paceline.checking.subject import Subject
from paceline.envs import wrappers

_ROWS = 500


class Witness:
    """Compares each step of a wrapper with the steps that it takes in the environment inside."""

    def __init__(self, wrapper: gym.Wrapper) -> None:
        self._outer, self._inner = wrapper.step, wrapper.env.step
        self._passed: list[Any] = []
        self.saw_change = False

    def outer_step(self, action: Any) -> Any:
        self._passed, given = [], deepcopy(action)
        outcome = self._outer(action)
        outside, inside = jax.tree.leaves((given, outcome[0])), jax.tree.leaves(self._passed)
        matches = map(np.array_equal, outside, inside, strict=True)
        self.saw_change |= len(outside) != len(inside) or not all(matches)
        return outcome

    def inner_step(self, action: Any) -> Any:
        given, outcome = deepcopy(action), self._inner(action)
        self._passed += given, deepcopy(outcome[0])
        return outcome


def is_in_doubt(wrapper: Any) -> bool:
    is_gymnasiums = type(wrapper).__module__.startswith("gymnasium.")
    return isinstance(wrapper, gym.Wrapper) and not (is_gymnasiums or wrappers.is_deployed(wrapper))


def witnessed_wrappers(subject: Subject) -> tuple[str, ...]:
    """As `deployed_wrappers`, with the others that are seen to change something in play."""
    with subject.opened(SEED) as player, ExitStack() as patches:
        layers = wrappers.layers(player.env)
        witnesses = {}
        for layer in filter(is_in_doubt, layers):
            witness = witnesses[id(layer)] = Witness(layer)
            patches.enter_context(patch.object(layer, "step", witness.outer_step))
            patches.enter_context(patch.object(layer.env, "step", witness.inner_step))
        for _ in subject.play(player, SEED, _ROWS):
            pass
    caught = {key for key, witness in witnesses.items() if witness.saw_change}
    named = (layer for layer in layers if id(layer) in caught or wrappers.is_deployed(layer))
    return tuple(type(layer).__name__ for layer in named)
