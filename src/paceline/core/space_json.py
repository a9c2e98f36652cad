"""Spaces as plain data, for stored files."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


def describe_space(space: Space) -> dict[str, Any]:
    """A description that `build_space` turns back into an equal space."""
    if isinstance(space, Dict):  # pairs, because a key need not be a string
        return {"dict": [[_plain(key), describe_space(part)] for key, part in space.items()]}
    if isinstance(space, Tuple):
        return {"tuple": [describe_space(part) for part in space]}
    if isinstance(space, MultiBinary):
        return {"multi_binary": np.asarray(space.n).tolist()}
    dtype = np.dtype(space.dtype).name
    if isinstance(space, Discrete):
        return {"discrete": {"n": int(space.n), "start": int(space.start), "dtype": dtype}}
    if isinstance(space, MultiDiscrete):
        counts = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"multi_discrete": {**counts, "dtype": dtype}}
    assert isinstance(space, Box)
    bounds = {"low": _describe_bound(space.low), "high": _describe_bound(space.high)}
    return {"box": {"shape": list(space.shape), "dtype": dtype, **bounds}}


def build_space(description: dict[str, Any]) -> Space:
    """The space that `describe_space` described."""
    match description:
        case {"dict": pairs}:
            return Dict([(key, build_space(part)) for key, part in pairs])
        case {"tuple": parts}:
            return Tuple([build_space(part) for part in parts])
        case {"multi_binary": n}:
            return MultiBinary(n)
        case {"discrete": fields}:
            return Discrete(**fields)
        case {"multi_discrete": fields}:
            return MultiDiscrete(**fields)
        case {"box": {"shape": shape, "dtype": dtype, "low": low, "high": high}}:
            low, high = (np.array(bound, dtype) for bound in (low, high))
            low, high = (b.reshape(shape) if b.ndim else np.full(shape, b) for b in (low, high))
            return Box(low, high, tuple(shape), dtype)
    raise ValueError(f"not a space: {description}")


def _plain(key: Any) -> Any:
    return key.item() if isinstance(key, np.generic) else key


def _describe_bound(bound: np.ndarray) -> Any:
    uniform = bound.size > 0 and bool((bound == bound.flat[0]).all())
    values = (bound.flat[:1] if uniform else bound.ravel()).tolist()
    values = [str(value) if abs(value) == np.inf else value for value in values]  # JSON has no inf
    return values[0] if uniform else values
