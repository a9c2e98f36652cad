"""The returns and lengths of training episodes, in the environment's own rewards.

They are counted inside the loop, so that stopping at a return does not depend on where it pauses.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.types import TimeStep
from paceline.storage.archive import Reader, Writer

RECENT = 20  # episodes whose mean is compared with `stop_at`


class Episodes(NamedTuple):
    """Finished episodes, oldest first, as NumPy arrays."""

    steps: np.ndarray  # of the whole run, when each ended
    returns: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray


class Tally(NamedTuple):
    returns: Array  # [lanes], so far
    lengths: Array
    table: Array  # a ring of finished episodes, whose length is a power of two
    finished: Array  # wraps round, as the low word of a counter does

    @classmethod
    def empty(cls, lanes: int) -> Self:
        rows = max(2**14, 1 << (4 * lanes).bit_length())
        table = jnp.zeros((rows, 4), jnp.uint32)
        return cls(jnp.zeros(lanes), jnp.zeros(lanes, jnp.uint32), table, jnp.uint32(0))

    @property
    def room(self) -> int:
        """How many episodes may finish before the table must be read."""
        return len(self.table) - len(self.returns) - RECENT

    def record(self, step: TimeStep, steps: Array) -> Tally:
        returns = jnp.where(step.first, 0, self.returns + step.reward)
        lengths = jnp.where(step.first, 0, self.lengths + 1)
        return_bits = jax.lax.bitcast_convert_type(returns, jnp.uint32)
        entries = (jnp.broadcast_to(steps[1], lengths.shape), return_bits, lengths, step.terminal)
        order = self.finished + jnp.cumsum(step.last, dtype=jnp.uint32)
        rows = jnp.where(step.last, (order - 1) % len(self.table), len(self.table))
        table = self.table.at[rows].set(jnp.stack(entries, axis=1), mode="drop")
        return Tally(returns, lengths, table, order[-1])

    def recent_mean(self) -> Array:
        rows = (self.finished - 1 - jnp.arange(RECENT, dtype=jnp.uint32)) % len(self.table)
        return jax.lax.bitcast_convert_type(self.table[rows, 1], jnp.float32).mean()

    def save(self, archive: Writer, episodes: int) -> None:
        archive.tree("tally", self._without_table())
        archive.tree("finished", self.table, min(1, episodes / len(self.table)))

    def restored(self, archive: Reader) -> Tally:
        table = archive.tree("finished", self.table)
        return Tally(table=table, **archive.tree("tally", self._without_table()))

    def read(self, count: int, steps_before: int) -> Episodes:
        """The last `count` episodes, all of which ended after `steps_before`."""
        rows = (int(self.finished) - count + np.arange(count)) % len(self.table)
        low_word, return_bits, lengths, terminal = np.asarray(self.table)[rows].T
        steps = steps_before + (low_word - np.uint32(steps_before % 2**32)).astype(np.int64)
        return Episodes(steps, return_bits.view(np.float32), lengths, terminal > 0)

    def _without_table(self) -> dict[str, Array]:
        return {name: array for name, array in self._asdict().items() if name != "table"}
