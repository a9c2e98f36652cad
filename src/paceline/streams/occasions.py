"""The random key and the clock of a call to a program, in one array: each array costs time."""

import struct

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.types import Clock
from paceline.maths.random import make_key

_LAYOUT = struct.Struct("2I2f")
WORDS = _LAYOUT.size // 4


class Occasions:
    """Each key comes from the seed and the number of the call, so a count is all their state."""

    def __init__(self, seed: np.ndarray) -> None:
        self._seed, self.count = seed.tolist(), 0

    def next(self, clock: Clock) -> np.ndarray:
        self.count += 1
        high, low = divmod(self.count, 2**32)
        packed = _LAYOUT.pack(self._seed[0] ^ high, self._seed[1] ^ low, *clock)
        return np.frombuffer(packed, np.uint32)


def key_and_clock(words: Array) -> tuple[Array, Clock]:
    """Traced."""
    return make_key(words[:2]), Clock(*jax.lax.bitcast_convert_type(words[2:], jnp.float32))
