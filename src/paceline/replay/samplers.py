"""Choosing which stored windows to learn from.

A window is known by its newest row, and is never drawn if it would reach across the write head.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.schedules import Schedule, current
from paceline.core.types import Clock, PyTree, Unroll
from paceline.replay import sum_tree
from paceline.replay.ring import Ring, RingState


class Sample(NamedTuple):
    unroll: Unroll
    slots: Array  # row * lanes + lane


class UniformSampler:
    def __init__(self, ring: Ring, length: int, columns: int) -> None:
        self.ring, self.length, self.columns = ring, length, columns

    def init(self) -> PyTree:
        return None

    def admit(self, state: PyTree, rows: RingState, fresh: int) -> PyTree:
        """Take note of the `fresh` rows that were pushed last."""
        return state

    def draw(self, state: PyTree, rows: RingState, key: Array, clock: Clock) -> Sample:
        windows = jnp.minimum(rows.filled - 1, self.ring.capacity - self.length)
        ages = jax.random.randint(key, (self.columns,), 0, windows * self.ring.lanes)
        age, lanes = jnp.divmod(ages, self.ring.lanes)
        return self._sample(rows, (rows.head - 1 - age) % self.ring.capacity, lanes)

    def rate(self, state: PyTree, slots: Array, errors: Array | None) -> PyTree:
        """Take note of the errors that learning found in a sample."""
        return state

    def _sample(self, rows: RingState, ends: Array, lanes: Array) -> Sample:
        unroll = self.ring.columns(rows, ends, lanes, self.length)
        return Sample(unroll, ends * self.ring.lanes + lanes)


class Priorities(NamedTuple):
    tree: sum_tree.SumTree
    largest: Array


class PrioritizedSampler(UniformSampler):
    """Proportional prioritised replay (Schaul et al. 2016, arXiv:1511.05952)."""

    def __init__(self, ring: Ring, length: int, columns: int, alpha: float, beta: Schedule) -> None:
        super().__init__(ring, length, columns)
        self.alpha, self.beta = alpha, beta

    def init(self) -> Priorities:
        return Priorities(sum_tree.empty(self.ring.capacity * self.ring.lanes), jnp.float32(1))

    def admit(self, state: Priorities, rows: RingState, fresh: int) -> Priorities:
        # New windows get the largest mass so far; the oldest have lost their first rows.
        ends = self.ring.window(rows.head - 1 + self.length, fresh + self.length - 1)
        masses = jnp.where(jnp.arange(len(ends)) < fresh, state.largest, 0)
        slots = ends[:, None] * self.ring.lanes + jnp.arange(self.ring.lanes)[None]
        tree = sum_tree.assign(state.tree, slots.ravel(), masses.repeat(self.ring.lanes))
        return state._replace(tree=tree)

    def draw(self, state: Priorities, rows: RingState, key: Array, clock: Clock) -> Sample:
        slots, masses = sum_tree.draw(state.tree, self.columns, key)
        unroll, _ = self._sample(rows, *jnp.divmod(slots, self.ring.lanes))
        importance = (masses.min() / masses) ** current(self.beta, clock)
        return Sample(unroll._replace(weight=unroll.weight * importance[None]), slots)

    def rate(self, state: Priorities, slots: Array, errors: Array | None) -> Priorities:
        assert errors is not None, "prioritised replay needs `errors` from the agent's update"
        # A sequence counts mostly by its worst row (Kapturowski et al. 2019).
        sizes = jnp.abs(errors)
        masses = (0.9 * sizes.max(axis=0) + 0.1 * sizes.mean(axis=0) + 1e-6) ** self.alpha
        tree = sum_tree.assign(state.tree, slots, masses)
        return Priorities(tree, jnp.maximum(state.largest, masses.max()))
