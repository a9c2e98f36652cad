"""The most recent rows of every lane, each stored once.

Rollouts and replay both read from a ring; they differ in its length and in which rows they take.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Action, PyTree, TimeStep, Unroll
from paceline.maths.trees import index
from paceline.replay.packing import Packing


class Row(NamedTuple):
    """A step, with the decision that led to it."""

    action: Action
    extras: PyTree
    step: TimeStep


def as_unroll(rows: Row) -> Unroll:
    """From time-major rows. An episode that another follows before it has ended was cut off."""
    steps = rows.step
    followed = jnp.concatenate([steps.first[1:], jnp.zeros_like(steps.first[:1])])
    steps = steps._replace(last=steps.last | followed)
    action, extras = index((rows.action, rows.extras), slice(1, None))
    return Unroll(steps, action, extras, (~steps.last[:-1]).astype(jnp.float32))


class RingState(NamedTuple):
    arrays: list[Array]  # each [capacity, lanes, width]
    head: Array  # where the next row goes
    filled: Array


class Ring:
    """For lanes that step together."""

    def __init__(self, example: Row, capacity: int) -> None:
        self.capacity = capacity
        self.lanes = example.step.reward.shape[0]
        self.packing = Packing(example)

    @property
    def nbytes(self) -> int:
        return self.capacity * self.lanes * self.packing.row_bytes

    def init(self, first: TimeStep) -> RingState:
        """A ring that holds `first`. Rows not yet written read as `last`, and so have no weight."""
        blank: Row = self.packing.unpack(list(map(jnp.asarray, self.packing.zeros(self.lanes))))
        padding = blank._replace(step=blank.step._replace(last=jnp.ones(self.lanes, bool)))
        arrays = [
            jnp.broadcast_to(a, (self.capacity, *a.shape)) for a in self.packing.pack(padding)
        ]
        return self.push(RingState(arrays, jnp.int32(0), jnp.int32(0)), blank._replace(step=first))

    def push(self, state: RingState, row: Row) -> RingState:
        return self.push_packed(state, self.packing.pack(row))

    def push_packed(self, state: RingState, row: list[Array]) -> RingState:
        arrays = [
            jax.lax.dynamic_update_index_in_dim(array, new, state.head, 0)
            for array, new in zip(state.arrays, row, strict=True)
        ]
        head = jnp.where(state.head + 1 == self.capacity, 0, state.head + 1)
        return RingState(arrays, head, jnp.minimum(state.filled + 1, self.capacity))

    def amend(
        self, state: RingState, change: Callable[[TimeStep, TimeStep], TimeStep]
    ) -> tuple[RingState, TimeStep]:
        """Replace the newest step with `change(the one before, the newest)`."""
        rows = self.newest(state, 1)
        step = change(index(rows.step, 0), index(rows.step, 1))
        back = state._replace(head=(state.head - 1) % self.capacity, filled=state.filled - 1)
        return self.push(back, index(rows, 1)._replace(step=step)), step

    def latest(self, state: RingState, length: int) -> Unroll:
        """The last `length` transitions of every lane."""
        return as_unroll(self.newest(state, length))

    def newest(self, state: RingState, length: int) -> Row:
        """The `length + 1` rows of those."""
        return self._read(state.arrays, self.window(state.head - 1, length))

    def columns(self, state: RingState, ends: Array, lanes: Array, length: int) -> Unroll:
        """For each i, the `length` transitions of `lanes[i]` that finish on row `ends[i]`."""
        return as_unroll(self._read(state.arrays, (self.window(ends, length), lanes[None])))

    def window(self, ends: Array, length: int) -> Array:
        """The positions of the `length + 1` rows up to each of `ends`, along a new first axis."""
        back = jax.lax.broadcasted_iota(jnp.int32, (length + 1, *ends.shape), 0) - length
        return (ends[None] + back) % self.capacity

    def _read(self, arrays: list[Array], at: Array | tuple[Array, ...]) -> Row:
        return self.packing.unpack([a.at[at].get(mode="promise_in_bounds") for a in arrays])
