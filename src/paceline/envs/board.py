"""The arrays through which environments outside JAX take actions and give their answers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from paceline.core import actions, spaces
from paceline.core.types import Spec, TimeStep

# A copy's phase. The last two end its episode, so its next step is a reset.
RUNNING, FIRST, TRUNCATED, TERMINATED = 0.0, 1.0, 2.0, 3.0

STEPPING = -1.0  # seen only if its process died meanwhile
_CACHE_LINE, _WORD = 64, 4


class Board:
    """One row for each copy, in one block of memory that worker processes can share."""

    def __init__(self, spec: Spec, count: int, allocate: Callable[[int], Any] = bytearray) -> None:
        def rows_of(leaf: spaces.Leaf) -> tuple[int, ...]:
            return (count, *spaces.shape_of(leaf))

        action_leaves = [leaf for _, leaf in spaces.leaves(spec.action_space)]
        observation_leaves = [leaf for _, leaf in spaces.leaves(spec.observation_space)]
        mask_width = sum(actions.choice_counts(spec.action_space))
        layout: list[tuple[tuple[int, ...], Any]] = [
            *((rows_of(leaf), leaf.dtype) for leaf in action_leaves),
            ((3, count), np.float32),
            *((rows_of(leaf), spaces.stored_dtype(leaf)) for leaf in observation_leaves),
            *([((count, mask_width), np.bool_)] if spec.mask_source else []),
        ]
        memory_order = sorted(
            range(len(layout)), key=lambda i: i < len(action_leaves) or not _is_wide(layout[i][1])
        )
        starts, end = {}, 0
        for i in memory_order:
            starts[i], size = end, math.prod(layout[i][0]) * np.dtype(layout[i][1]).itemsize
            end += -(-size // _CACHE_LINE) * _CACHE_LINE
        memory = allocate(end)
        arrays = [np.ndarray(*entry, memory, starts[i]) for i, entry in enumerate(layout)]

        self.actions, self.outputs = arrays[: len(action_leaves)], arrays[len(action_leaves) :]
        # The compiled loop pays for each array that it is handed, so those of 32-bit numbers, which
        # come before the actions in memory, go as one.
        words = np.ndarray(starts[0] // _WORD, np.uint32, memory)
        self.parcels = [words, *(array for array in self.outputs if not _is_wide(array.dtype))]
        self._first_words = [starts[i] // _WORD for i in range(len(action_leaves), len(layout))]
        self.rewards, self.phases, self.status = self.outputs[0]
        self.observations = self.outputs[1 : 1 + len(observation_leaves)]
        self.masks = self.outputs[-1] if spec.mask_source else None
        self._spec = spec

    def unpack(self, parcels: list[Any]) -> list[Any]:
        """The outputs that copies of the parcels hold."""
        words, narrow = parcels[0], iter(parcels[1:])
        return [
            words[first : first + like.size].view(like.dtype).reshape(like.shape)
            if _is_wide(like.dtype)
            else next(narrow)
            for like, first in zip(self.outputs, self._first_words, strict=True)
        ]

    def step(self, outputs: list[Any] | None = None) -> TimeStep:
        """The rows on the board, or in copies of its outputs."""
        (reward, phase, _), *rest = outputs or self.outputs
        mask: Any = rest.pop() if self._spec.mask_source else None
        flags = (phase == FIRST, phase >= TRUNCATED, phase == TERMINATED)
        return TimeStep(spaces.assemble(self._spec.observation_space, rest), reward, *flags, mask)


def _is_wide(dtype: Any) -> bool:
    return np.dtype(dtype).itemsize == _WORD
