"""Returns and advantages over time-major rows.

Steps and values have T + 1 rows and results have T. Row t + 1 holds the reward for the action on
row t, and says whether the episode ended there. Results on `last` rows are finite but mean nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import TimeStep


def discounted_sum(terms: Array, factors: Array) -> Array:
    """Solve `total[t] = terms[t] + factors[t] * total[t + 1]`, with nothing past the end."""

    def back(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        total = row[0] + row[1] * later
        return total, total

    return jax.lax.scan(back, jnp.zeros_like(terms[0]), (terms, factors), reverse=True)[1]


def td_errors(steps: TimeStep, values: Array, gamma: float) -> Array:
    """One-step errors. Only termination zeroes the future: a time limit is not death."""
    return steps.reward[1:] + gamma * jnp.where(steps.terminal[1:], 0, values[1:]) - values[:-1]


def generalized_advantages(steps: TimeStep, values: Array, gamma: float, lam: float) -> Array:
    """GAE (Schulman et al. 2016, equation 16). The trace stops where an episode ends."""
    errors = td_errors(steps, values, gamma)
    return discounted_sum(errors, gamma * lam * ~steps.last[1:])


def vtrace(
    steps: TimeStep, values: Array, ratios: Array, gamma: float, lam: float, clip: float
) -> tuple[Array, Array]:
    """V-trace's value targets and policy advantages (Espeholt et al. 2018, section 4).

    `ratios` are the learner's action probabilities over the actor's, and `clip` is rho-bar.
    """
    rho, trace = jnp.minimum(ratios, clip), lam * jnp.minimum(ratios, 1)
    errors = td_errors(steps, values, gamma)
    goes_on = gamma * ~steps.last[1:]
    corrections = discounted_sum(rho * errors, goes_on * trace)
    later = jnp.concatenate([corrections[1:], jnp.zeros_like(corrections[:1])])
    return values[:-1] + corrections, rho * (errors + goes_on * lam * later)


class NStep(NamedTuple):
    """The target for row t is `reward[t] + discount[t] * value(row[t])`."""

    reward: Array
    discount: Array
    row: Array


def n_step(steps: TimeStep, gamma: float, n: int) -> NStep:
    """Sums of up to n rewards, cut where an episode ends, for the T + 1 - n rows that have n."""
    length = len(steps.reward) - n
    reward = jnp.zeros_like(steps.reward[:length])
    discount = jnp.ones_like(reward)
    row = jax.lax.broadcasted_iota(jnp.int32, reward.shape, 0)
    going = jnp.ones(reward.shape, bool)
    for k in range(1, n + 1):
        ahead = slice(k, k + length)
        reward += going * discount * steps.reward[ahead]
        discount *= jnp.where(going, gamma * ~steps.terminal[ahead], 1)
        row += going
        going &= ~steps.last[ahead]
    return NStep(reward, discount, row)
