"""Between Gymnasium's spaces and their members, and the protocol's plain data.

A space may also be given as the protocol declares it, so Gymnasium is never imported.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Converter = Callable[[Any], Any]

_SENT_AS_BYTES_FROM = 32  # entries; below that a list is as quick


def declare(space: Any) -> dict[str, Any]:
    if isinstance(space, dict):
        return space
    kinds = {cls.__name__ for cls in type(space).__mro__}
    if "Dict" in kinds:
        return {"dict": {key: declare(part) for key, part in space.spaces.items()}}
    if "Tuple" in kinds:
        return {"tuple": [declare(part) for part in space.spaces]}
    if "Discrete" in kinds:
        return {"discrete": {"n": int(space.n), "start": int(space.start)}}
    if "MultiBinary" in kinds:
        return {"multi_binary": list(space.shape)}
    if "MultiDiscrete" in kinds:
        counts = {"nvec": space.nvec.ravel().tolist(), "start": space.start.ravel().tolist()}
        return {"multi_discrete": {**counts, "shape": list(space.shape)}}
    if "Box" in kinds:
        bounds = {"low": _bound(space.low), "high": _bound(space.high)}
        return {"box": {"shape": list(space.shape), "dtype": space.dtype.name, **bounds}}
    raise TypeError(f"Paceline does not support {space!r} as a space.")


def declare_observations(space: Any) -> dict[str, Any]:
    """Entries of text are left out, as `paceline train` leaves them out."""
    parts = getattr(space, "spaces", None)
    if not isinstance(parts, Mapping) or all(map(_is_text, parts.values())):
        return declare(space)
    if texts := [key for key, part in parts.items() if _is_text(part)]:
        warnings.warn(f"A network cannot read text, so {texts} is not sent.", stacklevel=3)
    return {"dict": {key: declare_observations(parts[key]) for key in parts if key not in texts}}


def _is_text(space: Any) -> bool:
    return space.dtype is not None and np.dtype(space.dtype).kind == "U"


def _bound(values: np.ndarray) -> Any:
    flat = values.ravel().astype(float).tolist()
    return flat[0] if len(set(flat)) == 1 else flat


def observation_writer(declared: dict[str, Any]) -> Converter:
    """What does not fit is passed on as it is, for the server to say what is wrong with it."""
    ((kind, fields),) = declared.items()
    if kind == "dict":
        parts = {key: observation_writer(part) for key, part in fields.items()}
        return lambda value: (
            {
                key: parts.get(key, plain)(part)
                for key, part in value.items()
                if key in parts or not isinstance(part, str)
            }
            if isinstance(value, Mapping)
            else value
        )
    if kind == "tuple":
        items = [observation_writer(part) for part in fields]
        return lambda value: (
            [write(part) for write, part in zip(items, value, strict=True)]
            if isinstance(value, tuple | list) and len(value) == len(items)
            else value
        )
    if kind != "box" or np.prod(fields["shape"]) < _SENT_AS_BYTES_FROM:
        return plain
    shape, dtype = (
        tuple(fields["shape"]),
        np.dtype(fields.get("dtype", "float32")).newbyteorder("<"),
    )
    return lambda value: (
        value.tobytes()
        if isinstance(value, np.ndarray) and (value.shape, value.dtype) == (shape, dtype)
        else value
    )


def action_reader(declared: dict[str, Any]) -> Converter:
    ((kind, fields),) = declared.items()
    if kind == "dict":
        parts = {key: action_reader(part) for key, part in fields.items()}
        return lambda value: {key: read(value[key]) for key, read in parts.items()}
    if kind == "tuple":
        items = [action_reader(part) for part in fields]
        return lambda value: tuple(read(part) for read, part in zip(items, value, strict=True))
    if kind == "discrete":
        return int
    dtype = fields.get("dtype", "float32") if kind == "box" else _DISCRETE_DTYPES[kind]
    return lambda value: np.array(value, dtype)


_DISCRETE_DTYPES = {"multi_discrete": "int64", "multi_binary": "int8"}


def flat_mask(declared: dict[str, Any], mask: Any) -> list[bool]:
    """From a mask that is flat already, or is laid out as for Gymnasium's `space.sample`."""
    ((kind, fields),) = declared.items()
    if kind == "dict" and (mask is None or isinstance(mask, Mapping)):
        return [
            flag for key in sorted(fields) for flag in flat_mask(fields[key], (mask or {}).get(key))
        ]
    if kind == "tuple" and (mask is None or (isinstance(mask, tuple) and len(mask) == len(fields))):
        pairs = zip(fields, mask or [None] * len(fields), strict=True)
        return [flag for pair in pairs for flag in flat_mask(*pair)]
    if mask is None:
        return [True] * _choices(kind, fields)
    flags = np.concatenate([np.ravel(part) for part in mask])
    if kind == "multi_binary" and flags.size == np.prod(fields):  # 0 or 1 forces; 2 is free
        flags = np.stack([flags != 1, flags != 0], axis=-1).ravel()
    return (flags != 0).tolist()


def _choices(kind: str, fields: Any) -> int:
    if kind == "multi_binary":
        return 2 * int(np.prod(fields))
    counts: Any = fields.get("n", fields.get("nvec", 0)) if isinstance(fields, dict) else fields
    return int(np.sum(counts))


def plain(value: Any) -> Any:
    return value.tolist() if type(value) is np.ndarray else value
