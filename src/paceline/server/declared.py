"""Spaces as a client or a config file declares them."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from paceline.core import spaces
from paceline.core.types import Spec
from paceline.server import limits
from paceline.server.limits import Refused

_Count = Annotated[int, msgspec.Meta(ge=1, le=limits.OBSERVATION_SIZE)]
_Start = Annotated[int, msgspec.Meta(ge=-(2**30), le=2**30)]
_Shape = Annotated[
    list[Annotated[int, msgspec.Meta(ge=0, le=limits.OBSERVATION_SIZE)]],
    msgspec.Meta(max_length=limits.NESTING),
]
_Bound = float | Literal["inf", "-inf"]  # JSON has no infinity
_Dtype = Literal[
    "float16", "float32", "float64", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "bool",
]  # fmt: skip


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Box(_Strict):
    shape: _Shape
    dtype: _Dtype = "float32"
    low: _Bound | list[_Bound] | None = None
    high: _Bound | list[_Bound] | None = None


class _Discrete(_Strict):
    n: _Count
    start: _Start = 0


class _MultiDiscrete(_Strict):
    nvec: list[_Count]
    start: list[_Start] | None = None
    shape: _Shape | None = None


_KINDS: dict[str, Any] = {
    "box": _Box,
    "discrete": _Count | _Discrete,
    "multi_discrete": list[_Count] | _MultiDiscrete,
    "multi_binary": _Count | _Shape,
    "dict": dict[str, Any],
    "tuple": list[Any],
}


class _Reader:
    def __init__(self, name: str, most_entries: int) -> None:
        self._name, self._most, self._entries, self._leaves = name, most_entries, 0, 0

    def read(self, declared: Any, path: spaces.Path = ()) -> Space:
        where = spaces.label(self._name, path)
        if not (isinstance(declared, dict) and len(declared) == 1 and set(declared) <= set(_KINDS)):
            raise Refused(f"{where} must have exactly one of the keys {', '.join(_KINDS)}.")
        if len(path) > limits.NESTING:
            raise Refused(f"{where} is nested more than {limits.NESTING} deep.")
        ((kind, fields),) = declared.items()
        self._leaves += 1
        if self._leaves > limits.LEAVES:
            raise Refused(f"{self._name} has more than {limits.LEAVES} parts.")
        try:
            return self._build(kind, msgspec.convert(fields, _KINDS[kind]), path)
        except Refused:
            raise
        except (ValueError, TypeError, OverflowError, AssertionError) as error:
            raise Refused(f"{where} is not a valid {kind}: {error}") from None

    def _build(self, kind: str, fields: Any, path: spaces.Path) -> Space:
        if kind == "dict":
            return Dict({key: self.read(fields[key], (*path, key)) for key in sorted(fields)})
        if kind == "tuple":
            return Tuple([self.read(part, (*path, i)) for i, part in enumerate(fields)])
        if kind == "box":
            self._count(math.prod(fields.shape))
            return _box(fields)
        if kind == "discrete":
            one = _Discrete(fields) if isinstance(fields, int) else fields
            self._count(one.n)
            return Discrete(one.n, start=one.start)
        if kind == "multi_binary":
            self._count(fields if isinstance(fields, int) else math.prod(fields))
            return MultiBinary(fields)
        many = _MultiDiscrete(fields) if isinstance(fields, list) else fields
        self._count(sum(many.nvec))
        shape = -1 if many.shape is None else many.shape
        start = None if many.start is None else np.reshape(many.start, shape)
        return MultiDiscrete(np.reshape(many.nvec, shape), start=start)

    def _count(self, entries: int) -> None:
        self._entries += entries
        if self._entries > self._most:
            raise Refused(f"{self._name} is larger than the limit of {self._most:,} numbers.")


def _box(fields: _Box) -> Box:
    dtype, shape = np.dtype(fields.dtype), tuple(fields.shape)
    widest: Any = (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
    if dtype.kind in "iu":
        widest = np.iinfo(dtype).min, np.iinfo(dtype).max
    bounds = []
    for given, extreme in zip((fields.low, fields.high), widest, strict=True):
        values = np.array(extreme if given is None else given, float)
        if np.isnan(values).any() or (values < widest[0]).any() or (values > widest[1]).any():
            raise ValueError(f"a bound does not fit {dtype}")
        if values.ndim and values.size != math.prod(shape):
            raise ValueError("a bound is one number, or a flat list with one for each entry")
        with np.errstate(over="ignore", invalid="ignore"):
            # The extremes of a 64-bit integer do not survive a float.
            bound = np.where(values == extreme, np.array(extreme, dtype), values.astype(dtype))
        bounds.append(bound.reshape(shape) if bound.ndim else np.full(shape, bound))
    if (bounds[0] > bounds[1]).any():
        raise ValueError("low is above high")
    return Box(bounds[0], bounds[1], shape, dtype.type)


def observation_space(declared: Any) -> Space:
    return _Reader("observation_space", limits.OBSERVATION_SIZE).read(declared)


def action_space(declared: Any) -> Space:
    return _Reader("action_space", limits.ACTION_SIZE).read(declared)


def difference(ours: Spec, theirs: Spec, bounds_matter: bool) -> str | None:
    """The first way in which a client's spaces are not the run's."""
    for name in ("observation_space", "action_space"):
        here, there = (dict(spaces.leaves(getattr(spec, name))) for spec in (ours, theirs))
        for path in [*here, *there]:
            own, other = here.get(path), there.get(path)
            if not _agree(own, other, bounds_matter or name == "action_space"):
                return (
                    f"{spaces.label(name, path)} is {own or 'absent'} in this run, "
                    f"but the client declares {'nothing there' if other is None else other}."
                )
    if (ours.mask_source is None) != (theirs.mask_source is None):
        uses = "uses" if ours.mask_source else "does not use"
        return f"This run {uses} action masks, and the client's `masks` says otherwise."
    return None


def _agree(own: Any, other: Any, bounds_matter: bool) -> bool:
    if type(own) is not type(other) or own.shape != other.shape:
        return False
    if not isinstance(own, Box):
        pairs = zip(spaces.choices(own), spaces.choices(other), strict=True)
        return all(np.array_equal(*pair) for pair in pairs)
    if spaces.stored_dtype(own) != spaces.stored_dtype(other):
        return False
    with np.errstate(over="ignore"):
        ends = np.float32([own.low, own.high]), np.float32([other.low, other.high])
    return not bounds_matter or np.allclose(*ends, rtol=1e-5, atol=0)
