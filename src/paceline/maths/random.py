"""Random keys that are cheap inside a compiled loop."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from paceline.maths.trees import materialized


def make_key(words: ArrayLike | list[int]) -> Array:
    """A key from two 32-bit words.

    Philox compiles to straight-line code on a CPU, where JAX's default is a loop for each draw.
    """
    return jax.random.wrap_key_data(jnp.asarray(words, jnp.uint32), impl="philox4x32")


def normal(key: Array, shape: tuple[int, ...]) -> Array:
    return materialized(jax.random.normal(key, shape))


def as_default_key(key: Array) -> Array:
    """The same bits as a key of JAX's default kind, the only one that every sampler takes."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl="threefry2x32")


def as_plain(array: Any) -> Any:
    """A key's words, which NumPy can hold. Any other array stays as it is."""
    return jax.random.key_data(array) if _is_key(array.dtype) else array


def from_plain(array: Any, dtype: Any) -> Any:
    """Undo `as_plain`, for an array that had this type."""
    return jax.random.wrap_key_data(array, dtype=dtype) if _is_key(dtype) else array


def _is_key(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jax.dtypes.prng_key)
