"""Passes over a rollout in random minibatches."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Metrics
from paceline.maths.moments import weighted_mean
from paceline.maths.trees import select


@dataclass(frozen=True)
class Minibatches:
    """Each pass visits every row once, in runs of `sequence` consecutive rows.

    A remainder is spread evenly: 65 rows at a size of 64 make minibatches of 33 and 32.
    """

    epochs: int
    size: int
    sequence: int = 1

    def run[Carry, Rows](
        self,
        learn: Callable[[Carry, Rows, Array], tuple[Carry, Metrics]],
        carry: Carry,
        rows: Rows,
        weight: Array,
        key: Array,
    ) -> tuple[Carry, Metrics]:
        """Call `learn(carry, rows, weight)` on time-major parts, and average its metrics."""
        length, lanes = weight.shape
        sequence = min(self.sequence, self.size, length)
        runs = -(-length // sequence) * lanes
        per_epoch = -(-runs // (self.size // sequence))
        columns = -(-runs // per_epoch)
        flat, flat_weight = jax.tree.map(
            lambda leaf: leaf.reshape(length * lanes, *leaf.shape[2:]), (rows, weight)
        )

        def minibatch(carry: Carry, chosen: Array) -> tuple[Carry, tuple[Metrics, Array]]:
            block, lane = jnp.divmod(chosen[None], lanes)
            time = block * sequence + jnp.arange(sequence)[:, None]
            at = jnp.minimum(time, length - 1) * lanes + lane
            part, weight = jax.tree.map(
                lambda leaf: leaf.at[at].get(mode="promise_in_bounds"), (flat, flat_weight)
            )
            weight *= time < length
            learned, metrics = learn(carry, part, weight)
            # Momentum would move the weights even if nothing here is real.
            return select(weight.any(), learned, carry), (metrics, weight.sum())

        order = jax.vmap(lambda key: _deal(key, per_epoch, columns))(
            jax.random.split(key, self.epochs)
        )
        metrics: Metrics
        totals: Array
        carry, (metrics, totals) = jax.lax.scan(minibatch, carry, order.reshape(-1, columns))
        return carry, {name: weighted_mean(values, totals) for name, values in metrics.items()}


def _deal(key: Array, hands: int, size: int) -> Array:
    """The numbers below `hands * size`, dealt so that each hand gets one of every `hands` in a row.

    Any number is as likely in one hand as in another, as after a shuffle. But neighbouring rows,
    which are alike, are kept apart, and there is no long sort: that took a twentieth of a run.
    """
    order_key, cut_key = jax.random.split(key)
    seats = jax.random.permutation(order_key, hands)[:, None]
    cuts = jax.random.randint(cut_key, (1, size), 0, hands)
    return hands * jnp.arange(size)[None] + (seats + cuts) % hands
