"""Gymnasium spaces as trees of simple leaves.

Dict entries are visited in the order of their sorted keys and looked up by key, so the order in
which an environment happens to build its dict never matters.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from paceline.core.errors import UsageError

type Path = tuple[Any, ...]
Leaf = Box | Discrete | MultiDiscrete | MultiBinary  # no `type`, which `isinstance` would refuse


def map_space(function: Callable[[Path, Any], Any], space: Space, path: Path = ()) -> Any:
    """A value nested like `space`, holding `function(path, leaf)` in place of each leaf."""
    if isinstance(space, Dict):
        return {key: map_space(function, space[key], (*path, key)) for key in sorted(space.keys())}
    if isinstance(space, Tuple):
        return tuple(map_space(function, part, (*path, i)) for i, part in enumerate(space))
    return function(path, space)


def leaves(space: Space) -> list[tuple[Path, Leaf]]:
    """Each leaf of a space, with the keys that lead to it."""
    found: list[tuple[Path, Leaf]] = []
    map_space(lambda path, leaf: found.append((path, leaf)), space)
    return found


def assemble(space: Space, values: Iterable[Any]) -> Any:
    """Nest one value per leaf in the way that `space` is nested."""
    remaining = iter(values)
    return map_space(lambda path, leaf: next(remaining), space)


def pick(value: Any, path: Path) -> Any:
    """The part of a nested value at `path`."""
    for key in path:
        value = value[key]
    return value


def label(root: str, path: Path) -> str:
    """A path as users would write it, such as `observation['arm'][0]`."""
    return root + "".join(f"[{key!r}]" for key in path)


def shape_of(leaf: Leaf) -> tuple[int, ...]:
    """Gymnasium types a shape as optional, which a leaf's never is."""
    return leaf.shape or ()


def without_text(space: Space, path: Path = ()) -> tuple[Space, list[Path]]:
    """A Dict without its entries of text, unless it has no others; and the paths to those."""
    if not isinstance(space, Dict) or all(map(_is_text, space.values())):
        return space, []
    kept, dropped = [], list[Path]()
    for key, part in space.items():
        if _is_text(part):
            dropped.append((*path, key))
        else:
            rest, within = without_text(part, (*path, key))
            kept.append((key, rest))
            dropped += within
    return (Dict(kept) if dropped else space), dropped


def _is_text(space: Space) -> bool:
    """By its dtype, since packages such as MiniGrid have their own classes for it."""
    return space.dtype is not None and np.dtype(space.dtype).kind == "U"


def check_supported(space: Space, role: Literal["observation", "action"]) -> None:
    """Refuse a space that holds anything a network cannot read or produce."""
    for path, leaf in leaves(space):
        if not isinstance(leaf, Leaf):
            raise UsageError(
                f"The space of {label(role, path)} is {type(leaf).__name__}, which is not "
                "supported. Use Gymnasium's Box, Discrete, MultiDiscrete or MultiBinary, or a Dict "
                "or Tuple of them; a wrapper can convert or drop the rest."
            )
    if not any(np.prod(shape_of(leaf)) for _, leaf in leaves(space)):
        raise UsageError(f"The {role} space {space} is empty.")


def stored_dtype(leaf: Leaf) -> np.dtype:
    """How an observation is held. Narrow types stay as they are: a pixel takes one byte."""
    if isinstance(leaf, Discrete | MultiDiscrete):
        return np.dtype(np.int32)
    dtype = np.dtype(leaf.dtype)
    return dtype if dtype.itemsize < 4 else np.dtype(np.float32)


def choices(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    """The first value, and the number of values, of each discrete entry in a leaf."""
    if isinstance(leaf, Discrete):
        return np.array([leaf.start], np.int32), np.array([leaf.n], np.int32)
    if isinstance(leaf, MultiDiscrete):
        return leaf.start.ravel().astype(np.int32), leaf.nvec.ravel().astype(np.int32)
    entries = int(np.prod(leaf.shape)) if isinstance(leaf, MultiBinary) else 0
    return np.zeros(entries, np.int32), np.full(entries, 2, np.int32)


def image_axes(leaf: Leaf) -> tuple[int, int] | None:
    """The height and width axes, counted from the end, if the leaf is a picture or a grid."""
    if not isinstance(leaf, Box) or len(leaf.shape) < 2:
        return None
    if len(leaf.shape) == 2:
        return (-2, -1) if leaf.dtype == np.uint8 and min(leaf.shape) >= 16 else None
    outer, middle, inner = leaf.shape[-3:]
    # Two equal neighbours are the sides of a square; failing that, channels are the shorter end.
    channels_last = outer == middle or (middle != inner and inner <= outer)
    axes = (-3, -2) if channels_last else (-2, -1)
    return axes if min(leaf.shape[axis] for axis in axes) >= 5 else None


def is_pixels(leaf: Leaf) -> bool:
    """Whether the leaf is an image of bytes or flags, whose range is known without statistics."""
    return image_axes(leaf) is not None and stored_dtype(leaf) in (np.uint8, np.bool_)
