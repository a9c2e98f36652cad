"""Environments as compiled code sees them: B lanes that step together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core import checks
from paceline.core.errors import EnvError
from paceline.core.stop import Stop
from paceline.core.types import Action, PyTree, Spec, TimeStep

T = TypeVar("T")

# What a step tells the loop to do. After BROKEN the row is not valid.
GO_ON, PAUSE, BROKEN = 0, 1, 2


class Stepped(NamedTuple):
    state: PyTree
    step: TimeStep
    status: Array


class Lanes(ABC):
    def __init__(self, spec: Spec, count: int, stop: Stop) -> None:
        self.spec, self.count, self.stop = spec, count, stop

    @abstractmethod
    def reset(self, seeds: np.ndarray, once: bool = False) -> PyTree:
        """Called from Python. Returns what `begin` needs."""

    @abstractmethod
    def begin(self, reset: PyTree) -> tuple[PyTree, TimeStep]:
        """Traced: the environments' state and their first row."""

    @abstractmethod
    def step(self, state: PyTree, previous: TimeStep, action: Action) -> Stepped:
        """Traced: the next row."""

    def run(self, program: Callable[..., T], *arguments: Any) -> T:
        """Run a compiled program that steps these lanes, to its end."""
        return jax.block_until_ready(program(*arguments))

    def raise_failure(self) -> None:
        """Raise what an environment raised while a program ran."""
        return

    def is_flawed(self, step: TimeStep) -> Array:
        """Traced: which lanes hold something that must not reach a network."""
        return jnp.stack(list(checks.flaws(self.spec, step, jnp).values())).any(axis=0)

    def raise_flaw(self, step: TimeStep) -> None:
        if flaw := checks.first_flaw(self.spec, jax.tree.map(np.array, step)):
            raise EnvError(f"The environment gave an unusable step: {flaw}.")
