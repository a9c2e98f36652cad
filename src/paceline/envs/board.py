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
_CACHE_LINE = 64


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
        offsets = [0]
        for shape, dtype in layout:
            lines = -(-math.prod(shape) * np.dtype(dtype).itemsize // _CACHE_LINE)
            offsets.append(offsets[-1] + lines * _CACHE_LINE)
        memory = allocate(offsets[-1])
        arrays = [np.ndarray(*entry, memory, offsets[i]) for i, entry in enumerate(layout)]

        self.actions = arrays[: len(action_leaves)]
        # Few arrays, because the compiled loop pays for each one that it is handed.
        self.outputs = arrays[len(action_leaves) :]
        self.rewards, self.phases, self.status = self.outputs[0]
        self.observations = self.outputs[1 : 1 + len(observation_leaves)]
        self.masks = self.outputs[-1] if spec.mask_source else None
        self._spec = spec

    def step(self, outputs: list[Any] | None = None) -> TimeStep:
        """The rows on the board, or in copies of its outputs."""
        (reward, phase, _), *rest = outputs or self.outputs
        mask: Any = rest.pop() if self._spec.mask_source else None
        flags = (phase == FIRST, phase >= TRUNCATED, phase == TERMINATED)
        return TimeStep(spaces.assemble(self._spec.observation_space, rest), reward, *flags, mask)
