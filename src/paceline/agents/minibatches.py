"""Passes over a rollout in shuffled minibatches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Metrics
from paceline.maths.moments import weighted_mean
from paceline.maths.random import shuffled_indices
from paceline.maths.trees import select

Carry = TypeVar("Carry")
Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Minibatches:
    """Each pass visits every row once, in runs of `sequence` consecutive rows.

    A remainder is spread evenly: 65 rows at a size of 64 make minibatches of 33 and 32.
    """

    epochs: int
    size: int
    sequence: int = 1

    def run(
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

        keys = jax.random.split(key, self.epochs)
        order = jax.vmap(lambda key: shuffled_indices(key, per_epoch * columns))(keys)
        metrics: Metrics
        totals: Array
        carry, (metrics, totals) = jax.lax.scan(minibatch, carry, order.reshape(-1, columns))
        return carry, {name: weighted_mean(values, totals) for name, values in metrics.items()}
