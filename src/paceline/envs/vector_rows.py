"""Copying what a `VectorEnv` returns on to a board."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from paceline.core import actions, checks, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.envs.board import TRUNCATED, Board


def record(
    spec: Spec, board: Board, observation: Any, info: dict[str, Any], by_method: Any
) -> None:
    """`by_method` is what the copies' mask method returned, if that is the source."""
    count = len(board.phases)
    leaves = spaces.leaves(spec.observation_space)
    for (path, leaf), slots in zip(leaves, board.observations, strict=True):
        values = spaces.pick(observation, path)
        if np.shape(values) != slots.shape:
            raise UsageError(
                f"{spaces.label('observation', path)} has shape {np.shape(values)}, but there "
                f"are {count} copies and the space of each is {leaf}."
            )
        slots[...] = values
    if board.masks is None:
        if masks.KEY in info:
            masks.refuse_late_mask(spec)
    elif spec.mask_source == "info":
        board.masks[...] = info_masks(spec, info, needed=board.phases < TRUNCATED)
    else:
        rows = by_method or _unbatch(observation[masks.KEY], count)
        board.masks[...] = [actions.flatten_mask(spec.action_space, mask) for mask in rows]


def record_finals(spec: Spec, board: Board, ended: np.ndarray, info: dict[str, Any]) -> None:
    """In same-step mode, where all but `final_obs` and `final_info` belongs to the reset."""
    if "final_obs" not in info:
        raise UsageError('This VectorEnv resets in the same step, but gives no info["final_obs"].')
    leaves = spaces.leaves(spec.observation_space)
    if board.masks is not None:  # a method can no longer be asked, so then all is allowed
        board.masks[...] = info_masks(spec, info.get("final_info", {}), np.zeros_like(ended))
    for copy in np.flatnonzero(ended):
        final = info["final_obs"][copy]
        for (path, leaf), slots in zip(leaves, board.observations, strict=True):
            slots[copy] = checks.observation_leaf(final, path, leaf)
        if board.masks is not None and spec.mask_source == "observation":
            board.masks[copy] = actions.flatten_mask(spec.action_space, final[masks.KEY])


def info_masks(spec: Spec, info: dict[str, Any], needed: np.ndarray) -> np.ndarray:
    """A flat mask for each copy. One that is neither given nor `needed` allows everything."""
    given = info.get(f"_{masks.KEY}", np.full(len(needed), masks.KEY in info))
    if (needed & ~given).any():
        raise masks.missing_mask()
    pairs = zip(_unbatch(info.get(masks.KEY, given), len(needed)), given, strict=True)
    return np.array([actions.flatten_mask(spec.action_space, m if ok else None) for m, ok in pairs])


def _unbatch(batched: Any, count: int) -> list[Any]:
    if isinstance(batched, Mapping):
        parts = {key: _unbatch(part, count) for key, part in batched.items()}
        return [{key: part[row] for key, part in parts.items()} for row in range(count)]
    if isinstance(batched, tuple):
        return list(zip(*(_unbatch(part, count) for part in batched), strict=True))
    return list(batched)
