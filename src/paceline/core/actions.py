"""Between the policy's flat actions and the members of an action space.

Functions that take `xp` run on NumPy or, given `jax.numpy`, inside compiled code.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.types import Action

# Environments often write "no bound" as the largest float32.
_AS_GOOD_AS_INFINITE = 1e30


def choice_counts(space: Space) -> tuple[int, ...]:
    """The number of choices in each discrete group."""
    return tuple(int(n) for _, leaf in spaces.leaves(space) for n in spaces.choices(leaf)[1])


def dimensions(space: Space) -> int:
    """The number of continuous dimensions."""
    return sum(leaf.low.size for _, leaf in spaces.leaves(space) if isinstance(leaf, Box))


def require_discrete(space: Space, algorithm: str) -> int:
    """The number of actions, for an algorithm that picks one of a list."""
    if not isinstance(space, Discrete):
        raise UsageError(
            f"{algorithm} scores each action in a list, so it needs a Discrete action space, "
            f"not {space}. PPO takes any action space."
        )
    return int(space.n)


def require_bounded_box(space: Space, algorithm: str) -> int:
    """The number of dimensions, for an algorithm that squashes its output into the bounds."""
    if not isinstance(space, Box):
        raise UsageError(
            f"{algorithm} differentiates through the action, so it needs a Box action space, "
            f"not {space}. PPO takes any action space."
        )
    if (unbounded := np.flatnonzero(~_is_bounded(space))).size:
        at = unbounded[0]
        raise UsageError(
            f"{algorithm} squashes actions into their bounds, but action dimension {at} runs from "
            f"{space.low.flat[at]:g} to {space.high.flat[at]:g}. Give it real bounds, or use PPO."
        )
    return space.low.size


def to_env(space: Space, action: Action, xp: ModuleType) -> list[Any]:
    """The values that the environment receives, one array for each leaf of its action space."""
    batch = action.discrete.shape[:-1]
    values, group, dimension = [], 0, 0
    for _, leaf in spaces.leaves(space):
        if isinstance(leaf, Box):
            raw = action.continuous[..., dimension : dimension + leaf.low.size]
            values.append(_rescale(leaf, raw.reshape(batch + leaf.shape), xp))
            dimension += leaf.low.size
        else:
            starts, _ = spaces.choices(leaf)
            chosen = action.discrete[..., group : group + len(starts)]
            chosen = chosen + xp.broadcast_to(starts, chosen.shape)
            values.append(chosen.reshape(batch + spaces.shape_of(leaf)))
            group += len(starts)
    return values


def flatten_mask(space: Space, mask: Any, xp: ModuleType = np) -> Any:
    """One flag per choice, from a mask that is flat already or is laid out like the space.

    The second form is the one that Gymnasium's `space.sample(mask=...)` takes.
    """
    flags = _flags(space, mask, xp)
    if flags.size != (expected := sum(choice_counts(space))):
        raise UsageError(
            f"The action mask has {flags.size} entries, but {space} has {expected} choices."
        )
    return flags


def mask_groups(space: Space, mask: Any, xp: ModuleType) -> list[Any]:
    """A flat mask, split along its last axis into one part for each discrete group."""
    return xp.split(mask, np.cumsum(choice_counts(space), dtype=int), axis=-1)[:-1]


def _flags(space: Space, mask: Any, xp: ModuleType) -> Any:
    if mask is None:
        return xp.ones(sum(choice_counts(space)), bool)
    if isinstance(space, Dict) and isinstance(mask, Mapping):
        return xp.concatenate([_flags(space[k], mask.get(k), xp) for k in sorted(space.keys())])
    if isinstance(space, Tuple) and isinstance(mask, tuple) and len(mask) == len(space):
        return xp.concatenate([_flags(*pair, xp) for pair in zip(space, mask, strict=True)])
    if isinstance(mask, tuple | list) and any(np.ndim(part) for part in mask[:1]):
        mask = xp.concatenate([xp.asarray(part).ravel() for part in mask])
    mask = xp.asarray(mask)
    if isinstance(space, MultiBinary) and mask.shape == space.shape:  # 0 or 1 forces; 2 is free
        mask = xp.stack([mask != 1, mask != 0], axis=-1)
    return mask.ravel() != 0


def _is_bounded(box: Box) -> np.ndarray:
    extent = np.maximum(np.abs(box.low.astype(float)), np.abs(box.high.astype(float)))
    return extent < _AS_GOOD_AS_INFINITE


def _rescale(box: Box, raw: Any, xp: ModuleType) -> Any:
    bounded = _is_bounded(box)
    low, high = box.low.astype(float), box.high.astype(float)
    from_, to = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre, radius, low, high = (
        xp.broadcast_to(np.float32(constant), raw.shape)
        for constant in ((to + from_) / 2, (to - from_) / 2, _inward(low, 1), _inward(high, -1))
    )
    value = xp.clip(centre + radius * raw, low, high)
    return value if np.dtype(box.dtype).kind == "f" else xp.round(value)


def _inward(bound: np.ndarray, direction: int) -> np.ndarray:
    """The nearest float32 inside a bound: plain rounding could land just outside a float64 one."""
    largest = np.finfo(np.float32).max
    rounded = np.clip(bound, -largest, largest).astype(np.float32)
    outside = direction * (rounded - bound) < 0
    return np.where(outside, np.nextafter(rounded, np.float32(direction) * largest), rounded)
