"""A tree of per-lane arrays as a few flat ones, because each array costs time to handle."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core.types import PyTree
from paceline.maths.trees import named


class Packing:
    """Nearly all leaves share one array of 32-bit words.

    Long leaves of a narrow type, such as pixels, get arrays of their own and keep their type.
    """

    def __init__(self, example: PyTree) -> None:
        """The first axis of the example's leaves is the batch, and is ignored."""
        leaves, self._structure = jax.tree.flatten(example)
        self._names = list(named(example))
        self._layouts = [(leaf.shape[1:], np.dtype(leaf.dtype)) for leaf in leaves]
        self._widths = [math.prod(shape) for shape, _ in self._layouts]
        self._apart = [i for i, x in enumerate(leaves) if x.dtype.itemsize < 4 < self._widths[i]]
        self._packed = [i for i in range(len(leaves)) if i not in self._apart]

    @property
    def row_bytes(self) -> int:
        return sum(array.nbytes for array in self.zeros(1))

    @property
    def description(self) -> list[list[Any]]:
        """For each array, the name, shape and type of the leaves in it."""
        leaves = [
            [name, list(shape), dtype.name]
            for name, (shape, dtype) in zip(self._names, self._layouts, strict=True)
        ]
        return [[leaves[i] for i in self._packed], *([leaves[i]] for i in self._apart)]

    def zeros(self, *batch: int) -> list[np.ndarray]:
        words = np.zeros((*batch, sum(self._widths[i] for i in self._packed)), np.uint32)
        return [
            words,
            *(np.zeros((*batch, self._widths[i]), self._layouts[i][1]) for i in self._apart),
        ]

    def pack(self, tree: PyTree) -> list[Array]:
        """Traced. The leaves have one batch axis."""
        leaves = jax.tree.leaves(tree)
        flat = [x.reshape(len(x), width) for x, width in zip(leaves, self._widths, strict=True)]
        words = jnp.concatenate([_to_words(flat[i]) for i in self._packed], axis=1)
        return [words, *(flat[i] for i in self._apart)]

    def unpack(self, arrays: list[Array]) -> PyTree:
        """Traced. The arrays may have any batch axes."""
        return self._split(arrays, _from_words)

    def views(self, arrays: list[np.ndarray]) -> PyTree:
        """Leaves that read and write NumPy arrays in place. Short narrow ones show as float32."""
        return self._split(arrays, lambda words, dtype: words.view(_widened(dtype)))

    def _split(self, arrays: list[Any], convert: Any) -> PyTree:
        words, *apart = arrays
        flat = dict(zip(self._apart, apart, strict=True))
        offset = 0
        for i in self._packed:
            flat[i] = convert(words[..., offset : offset + self._widths[i]], self._layouts[i][1])
            offset += self._widths[i]
        batch = words.shape[:-1]
        leaves = (flat[i].reshape(*batch, *shape) for i, (shape, _) in enumerate(self._layouts))
        return jax.tree.unflatten(self._structure, leaves)


def _widened(dtype: np.dtype) -> np.dtype:
    """float32 holds every narrower type exactly."""
    return dtype if dtype.itemsize == 4 else np.dtype(np.float32)


def _to_words(values: Array) -> Array:
    return jax.lax.bitcast_convert_type(values.astype(_widened(values.dtype)), jnp.uint32)


def _from_words(words: Array, dtype: np.dtype) -> Array:
    return jax.lax.bitcast_convert_type(words, _widened(dtype)).astype(dtype)
