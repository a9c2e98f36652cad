"""Replay for lanes that each step at their own pace.

Rows are stored once, in the order in which they arrive. Each knows how far back the one before it
in its lane is, and a window follows those links.
"""

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import TimeStep, Unroll
from paceline.replay.ring import Ring, RingState, Row, as_unroll

_Place = tuple[Array, Array]  # a row's age, and whether its lane has such a row


class LinkedRing(Ring):
    """A ring of one lane. The last of its arrays holds the links, with 0 where a lane begins."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + 4 * self.capacity

    def init(self, first: TimeStep) -> RingState:
        state = super().init(first)
        return state._replace(arrays=[*state.arrays, jnp.zeros((self.capacity, 1), jnp.int32)])

    def columns(self, state: RingState, ends: Array, lanes: Array, length: int) -> Unroll:
        *arrays, links = state.arrays

        def back(later: _Place, _: None) -> tuple[_Place, _Place]:
            age, exists = later
            link = links[self._position(state, age), 0]
            earlier = jnp.minimum(age + link, self.capacity), exists & (link > 0)
            return earlier, later

        newest = (self._position(state, ends), jnp.ones(ends.shape, bool))  # it is its own inverse
        _, (ages, exist) = jax.lax.scan(back, newest, length=length + 1, reverse=True)
        rows: Row = self._read(arrays, (self._position(state, ages), lanes[None]))
        unroll = as_unroll(rows._replace(step=rows.step._replace(last=rows.step.last | ~exist)))
        # Once its first rows are overwritten, a window has lost its memory and its history.
        whole = ages[0] < self.capacity
        return unroll._replace(weight=unroll.weight * whole[None])

    def _position(self, state: RingState, age: Array) -> Array:
        return (state.head - 1 - age) % self.capacity
