"""Random keys that are cheap inside a compiled loop."""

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
