"""Distributions over actions."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.types import Action
from paceline.maths.random import normal

# Finite, so that a masked choice gives 0 * large and never 0 * inf.
_IMPOSSIBLE = -1e30
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def masked(scores: Array, mask: Array | None) -> Array:
    """Rule out choices. A mask that allows none, as on a final row, rules out nothing."""
    if mask is None:
        return scores
    return jnp.where(mask | ~mask.any(axis=-1, keepdims=True), scores, _IMPOSSIBLE)


def take(scores: Array, chosen: Array) -> Array:
    """`scores[..., chosen]` for each row. Unlike a gather, its gradient needs no scatter."""
    return jnp.where(jax.nn.one_hot(chosen, scores.shape[-1], dtype=bool), scores, 0).sum(axis=-1)


class ActionDistribution(NamedTuple):
    """Independent categorical groups beside a diagonal Gaussian. Either part may be empty."""

    log_probs: Array  # [..., groups, choices in the largest group]
    mean: Array  # [..., dimensions]
    log_std: Array  # like the mean

    @staticmethod
    def build(
        outputs: Array, log_std: Array, counts: tuple[int, ...], mask: Array | None
    ) -> ActionDistribution:
        """From a network's outputs: the logits of each group in turn, then the means."""
        logits, mean = jnp.split(outputs, [sum(counts)], axis=-1)
        logits = _grouped(logits, counts, _IMPOSSIBLE)
        mask = None if mask is None else _grouped(mask, counts, False)
        log_probs = jax.nn.log_softmax(masked(logits, mask))
        return ActionDistribution(log_probs, mean, jnp.broadcast_to(log_std, mean.shape))

    def mode(self) -> Action:
        return Action(self.log_probs.argmax(axis=-1), self.mean)

    def sample(self, key: Array) -> Action:
        discrete_key, continuous_key = jax.random.split(key)
        noise = normal(continuous_key, self.mean.shape)
        chosen = jax.random.categorical(discrete_key, self.log_probs)
        return Action(chosen, self.mean + jnp.exp(self.log_std) * noise)

    def log_prob(self, action: Action) -> Array:
        noise = (action.continuous - self.mean) * jnp.exp(-self.log_std)
        discrete = take(self.log_probs, action.discrete).sum(axis=-1)
        return discrete + _gaussian_log_density(noise, self.log_std).sum(axis=-1)

    def entropy(self) -> Array:
        discrete = -(jnp.exp(self.log_probs) * self.log_probs).sum(axis=(-2, -1))
        return discrete + (self.log_std + 0.5 + _HALF_LOG_TWO_PI).sum(axis=-1)

    def kl(self, other: ActionDistribution) -> Array:
        """KL(self || other)."""
        discrete = jnp.exp(self.log_probs) * (self.log_probs - other.log_probs)
        log_ratio = self.log_std - other.log_std
        distance = (self.mean - other.mean) * jnp.exp(-other.log_std)
        continuous = 0.5 * (jnp.exp(2 * log_ratio) + distance**2 - 1) - log_ratio
        return discrete.sum(axis=(-2, -1)) + continuous.sum(axis=-1)

    def fisher_times(self, change: ActionDistribution, weight: Array) -> ActionDistribution:
        """The Hessian of the weighted sum of `kl` at no distance, times a change in the fields."""
        weight = weight[..., None]
        return ActionDistribution(
            weight[..., None] * jnp.exp(self.log_probs) * change.log_probs,
            weight * jnp.exp(-2 * self.log_std) * change.mean,
            weight * 2 * change.log_std,
        )


def squashed_gaussian(mean: Array, log_std: Array, noise: Array) -> tuple[Array, Array]:
    """tanh(mean + std * noise) and its log-density (Haarnoja et al. 2018, appendix C)."""
    raw = mean + jnp.exp(log_std) * noise
    # log(1 - tanh(raw)^2), in a form that stays exact once tanh has rounded to 1.
    log_slope = 2 * (math.log(2) - raw - jax.nn.softplus(-2 * raw))
    return jnp.tanh(raw), (_gaussian_log_density(noise, log_std) - log_slope).sum(axis=-1)


def discrete_action(chosen: Array) -> Action:
    return Action(chosen[..., None], jnp.zeros((*chosen.shape, 0)))


def continuous_action(values: Array) -> Action:
    return Action(jnp.zeros((*values.shape[:-1], 0), jnp.int32), values)


def _gaussian_log_density(noise: Array, log_std: Array) -> Array:
    return -0.5 * noise**2 - log_std - _HALF_LOG_TWO_PI


def _grouped(flat: Array, counts: tuple[int, ...], filler: float) -> Array:
    """Lay groups that stand end to end side by side, filling up the shorter ones."""
    widest = max(counts, default=1)
    if all(count == widest for count in counts):
        return flat.reshape(*flat.shape[:-1], len(counts), widest)
    exists = np.arange(widest) < np.array(counts)[:, None]
    grouped = flat[..., (np.cumsum(exists) - 1).reshape(exists.shape)]
    return jnp.where(jnp.broadcast_to(exists, grouped.shape), grouped, filler)
