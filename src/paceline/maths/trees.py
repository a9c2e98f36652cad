"""Operations on every array of a pytree at once."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree


def index[T](tree: T, where: Any) -> T:
    return jax.tree.map(lambda leaf: leaf[where], tree)


def expand(flags: Array, like: Array) -> Array:
    """Give `flags` trailing axes of length 1, to line up with the leading ones of `like`."""
    return jnp.expand_dims(flags, range(flags.ndim, like.ndim))


def select[T](condition: Array, if_true: T, if_false: T) -> T:
    """Choose between two trees, by a scalar or by a flag for each entry of their leading axes."""
    return jax.tree.map(lambda a, b: jnp.where(expand(condition, a), a, b), if_true, if_false)


def zero_where[T](condition: Array, tree: T) -> T:
    return select(condition, jax.tree.map(jnp.zeros_like, tree), tree)


def materialized[T](tree: T) -> T:
    """The same values, computed once. XLA would repeat their work in everything that reads them."""
    return jax.lax.optimization_barrier(tree)


def norm(tree: Any) -> Array:
    """As one product, which for a small network is quicker than a sum for each array."""
    flat = ravel_pytree(tree)[0]
    return jnp.sqrt(jnp.vdot(flat, flat, precision="highest"))


def size(tree: Any) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def named(tree: Any) -> dict[str, Any]:
    """Each array by its path, which is its name in stored files."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def first_not_finite(tree: Any) -> str | None:
    return next((name for name, leaf in named(tree).items() if not np.isfinite(leaf).all()), None)


def strongly_typed[T](tree: T) -> T:
    """A weakly typed leaf would come out of a program as another type than it went in."""

    def convert(leaf: Array) -> Array:
        weak = jax.typeof(leaf).weak_type
        return jax.lax.convert_element_type(leaf, leaf.dtype) if weak else leaf

    return jax.tree.map(convert, tree)
