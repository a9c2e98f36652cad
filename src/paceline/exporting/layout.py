"""JAX's primitives that only move data, as operations of the graph."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.core import ShapedArray

from paceline.exporting.graph import Graph, Tensor, Value, integers


def _same(graph: Graph, out: ShapedArray, value: Value, **_: Any) -> Value:
    return graph.cast(value, out.dtype)


def _reshape(graph: Graph, out: ShapedArray, value: Value, *, dimensions: Any, **_: Any) -> Value:
    return graph.reshape(graph.transpose(value, dimensions) if dimensions else value, out.shape)


def _squeeze(graph: Graph, out: ShapedArray, value: Value, **_: Any) -> Value:
    return graph.reshape(value, out.shape)


def _transpose(graph: Graph, out: ShapedArray, value: Value, *, permutation: Any) -> Value:
    return graph.transpose(value, permutation)


def _broadcast(
    graph: Graph, out: ShapedArray, value: Value, *, broadcast_dimensions: Sequence[int], **_: Any
) -> Value:
    sizes = dict(zip(broadcast_dimensions, value.shape, strict=True))
    value = graph.reshape(value, (sizes.get(axis, 1) for axis in range(out.ndim)))
    if not isinstance(value, Tensor):
        return np.broadcast_to(value, out.shape)
    if value.shape == out.shape:
        return value
    return graph.add("Expand", [value, integers((1, *out.shape))], out.shape, out.dtype)


def _concatenate(graph: Graph, out: ShapedArray, *parts: Value, dimension: int) -> Value:
    filled = [graph.batched(part) for part in parts if part.shape[dimension]]
    if len(filled) == 1:
        return filled[0]
    return graph.add("Concat", filled, out.shape, out.dtype, axis=int(dimension) + 1)


def _slice(graph: Graph, out: ShapedArray, value: Value, **given: Any) -> Value:
    axes = [axis for axis in range(out.ndim) if out.shape[axis] != value.shape[axis]]
    if not axes:
        return value
    starts, ends, steps = (
        integers(numbers[axis] for axis in axes)
        for numbers in (
            given["start_indices"],
            given["limit_indices"],
            given["strides"] or (1,) * out.ndim,
        )
    )
    operands = [value, starts, ends, integers(axes) + 1, steps]
    return graph.add("Slice", operands, out.shape, out.dtype)


def _take(graph: Graph, out: ShapedArray, value: Value, positions: Value) -> Value:
    """`value.ravel()[positions]`."""
    flat = graph.reshape(value, [math.prod(value.shape)])
    if isinstance(flat, Tensor) and isinstance(positions, Tensor):
        operands = [flat, graph.reshape(positions, [out.size])]
        taken = graph.add("GatherElements", operands, [out.size], out.dtype, axis=1)
        return graph.reshape(taken, out.shape)
    axis = 1 if isinstance(flat, Tensor) else 0
    return graph.add("Gather", [flat, positions], out.shape, out.dtype, axis=axis)


# These take constants too, which saves compiling a program to reshape each bias.
RULES_FOR_ANY_VALUE: dict[str, Callable[..., Value]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": _squeeze,
    "transpose": _transpose,
}

RULES: dict[str, Callable[..., Value]] = {
    **RULES_FOR_ANY_VALUE,
    **dict.fromkeys(("convert_element_type", "copy", "name", "stop_gradient"), _same),
    "concatenate": _concatenate,
    "slice": _slice,
    "take": _take,
}
