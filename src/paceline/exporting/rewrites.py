"""JAX's primitives in terms of simpler ones, which keeps the graph's set of operations small.

Each is traced like the policy itself, so whatever it works out from shapes becomes a constant.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

from paceline.exporting.arithmetic import Unsupported

# `values.ravel()[positions]`. JAX would trace that as the gather that is being rewritten.
_take = Primitive("take")
_take.def_abstract_eval(lambda values, positions: values.update(shape=positions.shape))

# Primitives that pick and place entries, with the operands that hold those entries.
REARRANGING = {
    "dynamic_update_slice": (0, 1),
    "pad": (0, 1),
    "rev": (0,),
    "scatter": (0, 2),
    "tile": (0,),
}


def rearrange(primitive: Primitive, *operands: Array, **given: Any) -> Array:
    """Let the primitive rearrange the numbers of the entries, and take those entries."""
    numbered, entries = list(operands), list[Array]()
    for at in REARRANGING[primitive.name]:
        numbered[at] = _positions(operands[at]) + sum(part.size for part in entries)
        entries.append(operands[at].ravel())
    return _take.bind(jnp.concatenate(entries), primitive.bind(*numbered, **given))


def _positions(values: Array) -> Any:
    return np.arange(values.size, dtype=np.int32).reshape(values.shape)


def _gather(
    values: Array, starts: Array, *, dimension_numbers: Any, slice_sizes: Any, **given: Any
) -> Array:
    axes = dimension_numbers.start_index_map
    last_starts, strides = (
        np.broadcast_to(np.array(numbers, np.int32), starts.shape)
        for numbers in (
            [values.shape[axis] - slice_sizes[axis] for axis in axes],
            [math.prod(values.shape[axis + 1 :]) for axis in axes],
        )
    )
    inside = starts.astype(jnp.int32).clip(0, last_starts)
    at_origin = lax.gather(
        _positions(values), jnp.zeros_like(inside), dimension_numbers, slice_sizes, mode="clip"
    )
    spread = functools.partial(jnp.expand_dims, axis=dimension_numbers.offset_dims)
    taken = _take.bind(values, at_origin + spread((inside * strides).sum(axis=-1)))
    if given["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return taken
    filler = jnp.array(given["fill_value"], values.dtype)
    return jnp.where(spread((inside == starts).all(axis=-1)), taken, filler)


def _dynamic_slice(values: Array, *starts: Array, slice_sizes: Sequence[int]) -> Array:
    axes = tuple(range(values.ndim))
    numbers = lax.GatherDimensionNumbers(axes, (), axes)
    return lax.gather(values, jnp.stack(starts), numbers, slice_sizes, mode="clip")


def _pool(combine: Callable[..., Array], values: Array, **given: Any) -> Array:
    if max(given["base_dilation"]) > 1 or values.dtype.kind != "f":
        raise Unsupported("on integers, or with a dilated input")
    if np.any(given["padding"]):
        neutral = {lax.add: 0, lax.max: -np.inf, lax.min: np.inf}[combine]
        values = jnp.pad(values, given["padding"], constant_values=neutral)
    # One axis at a time, so a window costs the sum of its sides and not their product.
    sides = (given[name] for name in ("window_dimensions", "window_strides", "window_dilation"))
    for axis, (size, stride, dilation) in enumerate(zip(*sides, strict=True)):
        reach = values.shape[axis] - (size - 1) * dilation
        starts = range(0, size * dilation, dilation)
        shifted = [lax.slice_in_dim(values, at, at + reach, stride, axis) for at in starts]
        values = functools.reduce(combine, shifted)
    return values


def _split(values: Array, *, sizes: Sequence[int], axis: int) -> list[Array]:
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [lax.slice_in_dim(values, start, end, axis=axis) for start, end in edges]


def _unstack(values: Array, *, axis: int) -> list[Array]:
    return [lax.index_in_dim(values, i, axis, keepdims=False) for i in range(values.shape[axis])]


def _stack(*parts: Array, axis: int) -> Array:
    return lax.concatenate([jnp.expand_dims(part, axis) for part in parts], axis)


def _integer_power(values: Array, *, y: int) -> Array:
    power = functools.reduce(lax.mul, [values] * abs(y)) if y else jnp.ones_like(values)
    return 1 / power if y < 0 else power


REWRITES: dict[str, Callable[..., Any]] = {
    "add_any": lax.add,
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "dynamic_slice": _dynamic_slice,
    "erfc": lambda x, **_: 1 - lax.erf(x),
    "exp2": lambda x, **_: jnp.exp(x * math.log(2)),
    "expm1": lambda x, **_: jnp.exp(x) - 1,
    "gather": _gather,
    "integer_pow": _integer_power,
    "is_finite": lambda x: abs(x) < np.inf,
    "log1p": lambda x, **_: jnp.log(1 + x),
    "ne": lambda x, y: ~lax.eq(x, y),
    "optimization_barrier": lambda *values: values,
    "reduce_window_max": functools.partial(_pool, lax.max),
    "reduce_window_min": functools.partial(_pool, lax.min),
    "reduce_window_sum": functools.partial(_pool, lax.add),
    "rsqrt": lambda x, **_: 1 / jnp.sqrt(x),
    "split": _split,
    "square": lambda x, **_: x * x,
    "stack": _stack,
    "tan": lambda x, **_: jnp.sin(x) / jnp.cos(x),
    "unstack": _unstack,
}
