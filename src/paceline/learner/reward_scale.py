"""Bringing rewards of any size to one that the default settings suit.

Rewards are divided, never shifted or cut, so the best policy stays the same. The divisor is a root
mean square: a deviation would be 0 for a constant reward.
"""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from paceline.core.types import TimeStep, Unroll
from paceline.maths.moments import Moments


@dataclass(frozen=True)
class RewardScale:
    """Measures sums of past rewards under `discount`: returns at gamma, single rewards at 0."""

    discount: float

    def begin(self, lanes: int) -> Array | None:
        return jnp.zeros(lanes) if self.discount else None

    def follow(self, trace: Array | None, step: TimeStep) -> Array | None:
        """A lane's discounted sum of the rewards so far in its episode."""
        if trace is None:
            return None
        return jnp.where(step.first, 0, self.discount * trace) + step.reward

    def observe(self, moments: Moments, fresh: Unroll, traces: Array | None) -> Moments:
        earlier = 0 if traces is None else self.discount * traces
        return moments.add(earlier + fresh.steps.reward[1:], fresh.weight)


def divisor(moments: Moments | None) -> Array | float:
    if moments is None:
        return 1.0
    return jnp.where(moments.root_mean_square > 0, moments.root_mean_square, 1)
