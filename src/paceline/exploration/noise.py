"""Noise on a network's outputs. Each lane draws its own."""

from abc import ABC, abstractmethod
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import PyTree
from paceline.maths.distributions import masked
from paceline.maths.random import normal
from paceline.maths.trees import zero_where


class Head(Protocol):
    """The layers from features to outputs, as a pytree of their weights."""

    @property
    def outputs(self) -> int: ...

    def __call__(self, features: Array, /) -> Array: ...


class Explorer(ABC):
    def begin(self, head: Head, lanes: int) -> PyTree:
        """What each lane carries from step to step."""
        return None

    @abstractmethod
    def __call__(
        self, head: Head, features: Array, noise: PyTree, first: Array, scale: Array, key: Array
    ) -> tuple[Array, PyTree]:
        """The head's outputs, disturbed, and what the lanes carry on."""


class GaussianNoise(Explorer):
    def __call__(
        self, head: Head, features: Array, noise: PyTree, first: Array, scale: Array, key: Array
    ) -> tuple[Array, PyTree]:
        outputs = head(features)
        return outputs + scale * normal(key, outputs.shape), None


class OrnsteinUhlenbeckNoise(Explorer):
    """A random walk that is pulled back to 0, where each episode starts (Lillicrap et al. 2016)."""

    PULL = 0.15

    def __init__(self, time_step: float) -> None:
        self.time_step = time_step

    def begin(self, head: Head, lanes: int) -> PyTree:
        return jnp.zeros((lanes, head.outputs))

    def __call__(
        self, head: Head, features: Array, noise: PyTree, first: Array, scale: Array, key: Array
    ) -> tuple[Array, PyTree]:
        kick = scale * self.time_step**0.5 * normal(key, noise.shape)
        noise = (1 - self.PULL * self.time_step) * zero_where(first, noise) + kick
        return head(features) + noise, noise


def epsilon_greedy(values: Array, mask: Array | None, epsilon: Array, key: Array) -> Array:
    """The best allowed action or, with probability `epsilon`, any allowed one."""
    draws = jax.random.uniform(key, (len(values), 1 + values.shape[-1]))
    scores = jnp.where(draws[:, :1] < epsilon, draws[:, 1:], values)
    return masked(scores, mask).argmax(axis=-1)
