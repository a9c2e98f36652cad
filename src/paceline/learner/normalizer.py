"""Standardising observations by running statistics, which are saved with the policy."""

import jax
import jax.numpy as jnp
from gymnasium import Space
from gymnasium.spaces import Box
from jax import Array

from paceline.core import spaces
from paceline.core.types import PyTree, Unroll
from paceline.maths.moments import Moments

_LIMIT = 10.0  # deviations

# For each leaf of the observation; None where it is left as it is.
type Normalizer = tuple[Moments | None, ...]


def init(space: Space, enabled: bool) -> Normalizer:
    return tuple(_moments_for(leaf) if enabled else None for _, leaf in spaces.leaves(space))


def observe(normalizer: Normalizer, fresh: Unroll) -> Normalizer:
    leaves = jax.tree.leaves(fresh.steps.observation)
    return tuple(
        moments and moments.add(values[:-1], fresh.weight)
        for moments, values in zip(normalizer, leaves, strict=True)
    )


def apply(normalizer: Normalizer, observation: PyTree) -> PyTree:
    leaves, structure = jax.tree.flatten(observation)
    pairs = zip(normalizer, leaves, strict=True)
    return jax.tree.unflatten(structure, [x if m is None else _standardize(m, x) for m, x in pairs])


def _moments_for(leaf: spaces.Leaf) -> Moments | None:
    if not isinstance(leaf, Box) or spaces.is_pixels(leaf):
        return None
    # A convolution treats all positions alike, so an image has one mean and one variance.
    return Moments.empty(() if spaces.image_axes(leaf) else leaf.shape)


def _standardize(moments: Moments, values: Array) -> Array:
    # The floor is float32's resolution at the mean, not a constant, so any unit works. It keeps
    # rounding errors from being blown up into a signal.
    spread = jnp.sqrt(moments.variance) + 1e-6 * jnp.abs(moments.mean) + 1e-18
    # Until something is known, every observation looks the same.
    scale = jnp.where(moments.rows.any(), 1 / spread, 0)
    mean, scale = (jnp.broadcast_to(x, values.shape) for x in (moments.mean, scale))
    return ((values.astype(jnp.float32) - mean) * scale).clip(-_LIMIT, _LIMIT)
