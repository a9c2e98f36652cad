"""The most recent rows of every lane, each stored once.

Rollouts and replay both read from a ring; they differ in its length and in which rows they take.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Action, PyTree, TimeStep, Unroll
from paceline.maths.trees import index


class Row(NamedTuple):
    """A step, with the decision that led to it."""

    action: Action
    extras: PyTree
    step: TimeStep


class RingState(NamedTuple):
    arrays: list[Array]  # each [capacity, lanes, width]
    head: Array  # where the next row goes
    filled: Array


class Ring:
    """Packs a row's numbers into one array, because XLA pays for each operation in a loop.

    Long leaves of a narrow type, such as pixels, get arrays of their own and keep their type.
    """

    def __init__(self, example: Row, capacity: int) -> None:
        self.capacity = capacity
        self.lanes = example.step.reward.shape[0]
        leaves, self._structure = jax.tree.flatten(example)
        self._layouts = [(leaf.shape[1:], leaf.dtype) for leaf in leaves]
        self._widths = [math.prod(shape) for shape, _ in self._layouts]
        self._apart = [i for i, x in enumerate(leaves) if x.dtype.itemsize < 4 < self._widths[i]]
        self._packed = [i for i in range(len(leaves)) if i not in self._apart]

    @property
    def nbytes(self) -> int:
        row = sum(4 * self._widths[i] for i in self._packed)
        row += sum(self._layouts[i][1].itemsize * self._widths[i] for i in self._apart)
        return self.capacity * self.lanes * row

    def init(self, first: TimeStep) -> RingState:
        """A ring that holds `first`. Rows not yet written read as `last`, and so have no weight."""
        zeros = (jnp.zeros((self.lanes, *shape), dtype) for shape, dtype in self._layouts)
        blank: Row = jax.tree.unflatten(self._structure, zeros)
        padding = blank._replace(step=blank.step._replace(last=jnp.ones(self.lanes, bool)))
        arrays = [jnp.broadcast_to(a, (self.capacity, *a.shape)) for a in self._pack(padding)]
        return self.push(RingState(arrays, jnp.int32(0), jnp.int32(0)), blank._replace(step=first))

    def push(self, state: RingState, row: Row) -> RingState:
        arrays = [
            jax.lax.dynamic_update_index_in_dim(array, new, state.head, 0)
            for array, new in zip(state.arrays, self._pack(row), strict=True)
        ]
        head = jnp.where(state.head + 1 == self.capacity, 0, state.head + 1)
        return RingState(arrays, head, jnp.minimum(state.filled + 1, self.capacity))

    def latest(self, state: RingState, length: int) -> Unroll:
        """The last `length` transitions of every lane."""
        rows = self.window(state.head - 1, length)
        return self._unroll([a.at[rows].get(mode="promise_in_bounds") for a in state.arrays])

    def columns(self, state: RingState, ends: Array, lanes: Array, length: int) -> Unroll:
        """For each i, the `length` transitions of `lanes[i]` that finish on row `ends[i]`."""
        at = (self.window(ends, length), lanes[None])
        return self._unroll([a.at[at].get(mode="promise_in_bounds") for a in state.arrays])

    def window(self, ends: Array, length: int) -> Array:
        """The positions of the `length + 1` rows up to each of `ends`, along a new first axis."""
        back = jax.lax.broadcasted_iota(jnp.int32, (length + 1, *ends.shape), 0) - length
        return (ends[None] + back) % self.capacity

    def _pack(self, row: Row) -> list[Array]:
        leaves = jax.tree.leaves(row)
        flat = [x.reshape(self.lanes, w) for x, w in zip(leaves, self._widths, strict=True)]
        words = jnp.concatenate([_to_words(flat[i]) for i in self._packed], axis=1)
        return [words, *(flat[i] for i in self._apart)]

    def _unroll(self, arrays: list[Array]) -> Unroll:
        words, *apart = arrays
        flat = dict(zip(self._apart, apart, strict=True))
        offset = 0
        for i in self._packed:
            flat[i] = _from_words(
                words[..., offset : offset + self._widths[i]], self._layouts[i][1]
            )
            offset += self._widths[i]
        leaves = (flat[i].reshape(*words.shape[:2], *s) for i, (s, _) in enumerate(self._layouts))
        rows: Row = jax.tree.unflatten(self._structure, leaves)
        action, extras = index((rows.action, rows.extras), slice(1, None))
        return Unroll(rows.step, action, extras, (~rows.step.last[:-1]).astype(jnp.float32))


def _to_words(values: Array) -> Array:
    """float32 holds every narrower type exactly."""
    wide = values if values.dtype.itemsize == 4 else values.astype(jnp.float32)
    return jax.lax.bitcast_convert_type(wide, jnp.uint32)


def _from_words(words: Array, dtype: jnp.dtype) -> Array:
    wide = dtype if dtype.itemsize == 4 else jnp.float32
    return jax.lax.bitcast_convert_type(words, wide).astype(dtype)
