"""Adaptive parameter-space noise (Plappert et al. 2017, arXiv:1706.01905).

Only the layers after the encoder and the memory are disturbed. They need layer normalisation, so
that one scale suits them all.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from paceline.core.types import PyTree
from paceline.exploration.noise import Explorer, Head
from paceline.maths.trees import size

INITIAL_SCALE = 0.05
_ADAPTATION = 1.01  # alpha in equation 1
_UPDATES_PER_ADAPTATION = 4
# A head whose outputs have saturated never reaches the target distance, however large the noise.
_SCALE_RANGE = (1e-5, 10.0)


class ParameterNoise(Explorer):
    """Each lane keeps one direction in weight space for a whole episode."""

    def begin(self, head: Head, lanes: int) -> PyTree:
        return jnp.zeros((lanes, size(head)))

    def __call__(
        self, head: Head, features: Array, noise: PyTree, first: Array, scale: Array, key: Array
    ) -> tuple[Array, PyTree]:
        def redraw() -> Array:
            return jnp.where(first[:, None], jax.random.normal(key, noise.shape), noise)

        directions = jax.lax.cond(first.any(), redraw, lambda: noise)
        outputs = jax.vmap(lambda d, x: _moved(head, scale * d)(x))(directions, features)
        return outputs, directions


def adapt_scale(
    scale: Array,
    head: Head,
    distance: Callable[[Head], Array],
    target: Array,
    updates: Array,
    key: Array,
) -> Array:
    """Grow the scale if a head disturbed by it stays within `target`, and otherwise shrink it."""

    def adapt() -> Array:
        direction = jax.random.normal(key, ravel_pytree(head)[0].shape)
        too_near = distance(_moved(head, scale * direction)) <= target
        return jnp.where(too_near, scale * _ADAPTATION, scale / _ADAPTATION).clip(*_SCALE_RANGE)

    return jax.lax.cond(updates % _UPDATES_PER_ADAPTATION == 0, adapt, lambda: scale)


def _moved(head: Head, displacement: Array) -> Head:
    weights, rebuild = ravel_pytree(head)
    return rebuild(weights + displacement)
