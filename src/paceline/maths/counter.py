"""A 64-bit counter in two 32-bit words, since JAX runs with 64-bit types off."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def from_int(value: int) -> np.ndarray:
    return np.array(divmod(value, 2**32), np.uint32)


def to_int(counter: ArrayLike) -> int:
    high, low = np.asarray(counter).tolist()
    return high << 32 | low


def to_float(counter: Array) -> Array:
    return counter[0].astype(jnp.float32) * 2.0**32 + counter[1].astype(jnp.float32)


def add(counter: Array, amount: Array) -> Array:
    low = counter[1] + amount.astype(jnp.uint32)
    return jnp.stack([counter[0] + (low < counter[1]), low])
