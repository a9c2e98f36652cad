"""Between the members of an exported policy's spaces and the flat arrays of its graph."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Space = dict[str, Any]


class Leaf(NamedTuple):
    path: tuple[Any, ...]
    kind: str
    fields: Any

    @property
    def counts(self) -> list[int]:
        """The number of choices in each discrete entry."""
        if self.kind == "multi_binary":
            return [2] * int(np.prod(self.fields))
        return np.ravel(self.fields.get("n", self.fields.get("nvec", []))).tolist()


def read_space(stored: Space) -> Space:
    """The file holds a Dict as pairs, because a key need not be a string."""
    ((kind, fields),) = stored.items()
    if kind == "dict":
        return {kind: {key: read_space(part) for key, part in fields}}
    return {kind: [read_space(part) for part in fields]} if kind == "tuple" else stored


def leaves(space: Space, path: tuple[Any, ...] = ()) -> list[Leaf]:
    """In the order of the graph's inputs and outputs, which is that of sorted keys."""
    ((kind, fields),) = space.items()
    if kind not in ("dict", "tuple"):
        return [Leaf(path, kind, fields)]
    keys = sorted(fields) if kind == "dict" else range(len(fields))
    return [leaf for key in keys for leaf in leaves(fields[key], (*path, key))]


def assemble(space: Space, values: Iterator[np.ndarray]) -> Any:
    """A member of the space, from one array for each leaf."""
    ((kind, fields),) = space.items()
    if kind == "dict":
        return {key: assemble(fields[key], values) for key in sorted(fields)}
    if kind == "tuple":
        return tuple(assemble(part, values) for part in fields)
    value = np.array(next(values), "int8" if kind == "multi_binary" else fields["dtype"])
    return value[()] if kind == "discrete" else value


def observation_leaf(observation: Any, leaf: Leaf, shape: list[int], dtype: str) -> np.ndarray:
    """One leaf as the graph takes it, refused if it does not fit."""
    try:
        for key in leaf.path:
            observation = observation[key]
        value = np.asarray(observation)
    except (LookupError, TypeError, ValueError):
        value = np.asarray(None)
    if value.dtype.kind not in "biuf":
        problem = "is missing or is not an array of numbers"
    elif list(value.shape) != shape:
        problem = f"has shape {value.shape}, not {tuple(shape)}"
    elif not np.isfinite(stored := value.astype(dtype)).all():
        problem = "is NaN or infinite"
    elif stored.dtype.kind != "f" and (stored != value).any():
        problem = f"holds values that do not fit {dtype}"
    elif leaf.kind in ("discrete", "multi_discrete") and _is_outside(stored, leaf):
        problem = f"is outside its space, {leaf.fields}"
    else:
        return stored
    raise ValueError(f"observation{''.join(f'[{key!r}]' for key in leaf.path)} {problem}.")


def _is_outside(value: np.ndarray, leaf: Leaf) -> bool:
    index = (value - leaf.fields["start"]).ravel()
    return bool(((index < 0) | (index >= leaf.counts)).any())
