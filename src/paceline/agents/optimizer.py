"""Gradient descent at a rate that follows a schedule in environment steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from paceline.core.schedules import Schedule, current
from paceline.core.types import Clock, PyTree
from paceline.maths.trees import norm


class Descent(NamedTuple):
    weights: PyTree
    optimizer: PyTree
    found: Any  # what the loss function returned beside the loss
    grad_norm: Array


@dataclass(frozen=True)
class Optimizer:
    learning_rate: Schedule
    max_grad_norm: float = 0.0
    scaling: optax.GradientTransformation = field(default_factory=optax.scale_by_adam)

    def init(self, weights: PyTree) -> PyTree:
        return self.scaling.init(weights)

    def descend(
        self, loss: Callable[[Any], tuple[Array, Any]], weights: PyTree, state: PyTree, clock: Clock
    ) -> Descent:
        """One step down `loss(weights)[0]`."""
        gradients, found = jax.grad(loss, has_aux=True)(weights)
        length = norm(gradients)
        if self.max_grad_norm:
            shrink = self.max_grad_norm / jnp.maximum(length, self.max_grad_norm)
            gradients = optax.tree.scale(shrink, gradients)
        direction, state = self.scaling.update(gradients, state)
        rate = current(self.learning_rate, clock)
        return Descent(optax.tree.add_scale(weights, -rate, direction), state, found, length)


def adam(epsilon: float) -> optax.GradientTransformation:
    return optax.scale_by_adam(eps=epsilon)


def rmsprop(epsilon: float) -> optax.GradientTransformation:
    """With epsilon outside the root, which is what published step sizes assume."""
    return optax.scale_by_rms(decay=0.99, eps=epsilon, eps_in_sqrt=False)
