"""The learner's state, as acting and learning share it."""

from typing import Any, NamedTuple

import jax
from jax import Array

from paceline.learner.learner import LearnerState


class Version(NamedTuple):
    arrays: list[Array]
    number: int


class Weights:
    """Flat, because walking a network's modules on each call would cost more than running it.

    Arrays are never overwritten and `latest` is replaced whole, so any thread may read it.
    """

    def __init__(self, state: LearnerState) -> None:
        arrays, self._structure = jax.tree.flatten(state)
        self.latest = Version(arrays, 0)

    @property
    def state(self) -> LearnerState:
        return self.assemble(self.latest.arrays)

    def assemble(self, arrays: list[Any]) -> LearnerState:
        return jax.tree.unflatten(self._structure, arrays)

    def publish(self, arrays: list[Array]) -> None:
        self.latest = Version(arrays, (self.latest.number + 1) % 2**32)
