"""Means and variances that honour the weight of each row."""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from paceline.maths import counter
from paceline.maths.trees import expand


def weighted_mean(values: Array, weight: Array) -> Array:
    """The mean over rows, or 0 if no row has weight."""
    assert values.shape == weight.shape, "broadcasting here would mix up rows"
    total = weight.sum()
    return (values * weight).sum() / jnp.where(total > 0, total, 1)


def weighted_variance(values: Array, weight: Array) -> Array:
    return weighted_mean((values - weighted_mean(values, weight)) ** 2, weight)


def standardize(values: Array, weight: Array) -> Array:
    """Shift and scale to mean 0 and deviation 1. A lone row keeps its value, and so its sign."""
    spread = jnp.sqrt(weighted_variance(values, weight)) + 1e-8
    centred = (values - weighted_mean(values, weight)) / spread
    return jnp.where((weight > 0).sum() > 1, centred, values)


def explained_variance(predictions: Array, targets: Array, weight: Array) -> Array:
    """1 for perfect predictions, 0 for ones no better than a constant."""
    total = weighted_variance(targets, weight)
    return jnp.where(total > 1e-12, 1 - weighted_variance(targets - predictions, weight) / total, 0)


class Moments(NamedTuple):
    """A running mean and variance, merged batch by batch (Chan, Golub and LeVeque 1979)."""

    rows: Array  # a counter
    mean: Array
    variance: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> Self:
        return cls(jnp.zeros(2, jnp.uint32), jnp.zeros(shape), jnp.zeros(shape))

    def add(self, values: Array, weight: Array) -> Moments:
        """Take in the rows that have weight. Axes that the mean lacks are averaged over."""
        real = weight > 0
        axes = tuple(range(values.ndim - self.mean.ndim))
        values = values.astype(jnp.float32)
        counted = jnp.broadcast_to(expand(real, values), values.shape)
        entries = jnp.maximum(real.sum(), 1) * float(math.prod(values.shape[real.ndim : len(axes)]))

        # Deviations from one of the values, so that a constant has a variance of exactly 0.
        origin = values.max(axes, where=counted, initial=-jnp.inf, keepdims=True)
        origin = jnp.where(real.any(), origin, 0)
        offset = (values - origin).sum(axes, where=counted, keepdims=True) / entries
        variance = ((values - origin - offset) ** 2).sum(axes, where=counted) / entries

        rows = jnp.stack([jnp.uint32(0), real.sum(dtype=jnp.uint32)])
        return self.merge(Moments(rows, (origin + offset).reshape(self.mean.shape), variance))

    def merge(self, other: Moments) -> Moments:
        """`other` holds fewer than 2 ** 32 rows."""
        rows = counter.add(self.rows, other.rows[1])
        new, shift = other.rows[1] / jnp.maximum(counter.to_float(rows), 1), other.mean - self.mean
        between = new * (1 - new) * shift * shift
        variance = (1 - new) * self.variance + new * other.variance + between
        return Moments(rows, self.mean + new * shift, variance)

    @property
    def root_mean_square(self) -> Array:
        return jnp.hypot(self.mean, jnp.sqrt(self.variance))
