"""A tree of arrays as the fewest arguments, for a program that is called once for each action."""

import jax
import numpy as np
from jax import Array

from paceline.core.types import PyTree
from paceline.maths.trees import index
from paceline.replay.packing import Packing

# Each argument costs about as much as copying this many numbers out of a joined array.
_SMALL = 4096


class Bundle:
    def __init__(self, tree: PyTree) -> None:
        leaves, self._structure = jax.tree.flatten(tree)
        self._is_small = [leaf.size <= _SMALL for leaf in leaves]
        small = [np.asarray(leaf)[None] for leaf in leaves if leaf.size <= _SMALL]
        self._packing = Packing(small)
        joined = self._packing.zeros(1)
        for view, leaf in zip(self._packing.views(joined), small, strict=True):
            view[...] = leaf
        self._joined = len(joined)
        self.arrays = (*jax.device_put(joined), *(leaf for leaf in leaves if leaf.size > _SMALL))

    def open(self, arrays: tuple[Array, ...]) -> PyTree:
        """Traced: the tree, from `arrays`."""
        small = iter(index(self._packing.unpack(list(arrays[: self._joined])), 0))
        large = iter(arrays[self._joined :])
        leaves = (next(small if is_small else large) for is_small in self._is_small)
        return jax.tree.unflatten(self._structure, leaves)
