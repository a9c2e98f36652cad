"""Random keys and shuffles that are cheap inside a compiled loop."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def make_key(words: ArrayLike | list[int]) -> Array:
    """A key from two 32-bit words.

    Philox compiles to straight-line code on a CPU, where JAX's default is a loop for each draw.
    """
    return jax.random.wrap_key_data(jnp.asarray(words, jnp.uint32), impl="philox4x32")


def as_default_key(key: Array) -> Array:
    """The same bits as a key of JAX's default kind, the only one that every sampler takes."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl="threefry2x32")


def shuffled_indices(key: Array, count: int) -> Array:
    """The numbers below `count` in random order.

    Sorting one array, with random bits above the index, is several times faster than the sort of
    key and value pairs in `jax.random.permutation`.
    """
    index_bits = max(1, (count - 1).bit_length())
    if index_bits > 20:  # too few random bits would be left
        return jax.random.permutation(key, count)
    tagged = jax.random.bits(key, (count,)) << index_bits | jnp.arange(count, dtype=jnp.uint32)
    return (jnp.sort(tagged, stable=False) & (1 << index_bits) - 1).astype(jnp.int32)
