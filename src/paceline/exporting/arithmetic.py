"""JAX's primitives that compute, as operations of the graph.

A rule takes the graph, the shape and dtype of the result, and the primitive's own arguments.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax.core import ShapedArray
from jax.lax import ConvDimensionNumbers, RoundingMethod
from numpy.typing import DTypeLike

from paceline.exporting.graph import Graph, Tensor, Value, integers


class Unsupported(Exception):
    """A known primitive in a form that has no rule. The message describes the form."""


_NAMED_ALIKE = "abs add ceil cos div erf exp floor log max min mul neg pow sign sin sqrt sub tanh"
_NUMERIC = {
    **{name: name.title() for name in _NAMED_ALIKE.split()},
    "logistic": "Sigmoid",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}


def _widened(graph: Graph, value: Value) -> Value:
    """Runtimes move data of any type, but compute in few."""
    if value.dtype.itemsize >= 4:
        return graph.cast(value, np.int64) if value.dtype.kind == "u" else value
    return graph.cast(value, np.float32 if value.dtype.kind == "f" else np.int32)


def _entrywise(
    graph: Graph,
    operation: str,
    operands: Sequence[Value],
    out: ShapedArray,
    dtype: DTypeLike,
    **attributes: int,
) -> Value:
    """Works without the axes of length 1, so that the reshapes between operations cancel."""
    axes = [axis for axis, size in enumerate(out.shape) if size != 1]
    # A scalar for each row gains axes, or it would broadcast along the last one.
    aligned = [graph.reshape(x, (x.shape[a] if x.shape else 1 for a in axes)) for x in operands]
    result = graph.add(operation, aligned, (out.shape[a] for a in axes), dtype, **attributes)
    return graph.reshape(graph.cast(result, out.dtype), out.shape)


def _numeric(
    operation: str, fixed: dict[str, int], graph: Graph, out: ShapedArray, *given: Value, **_: Any
) -> Value:
    operands = [_widened(graph, value) for value in given]
    compares = operation.startswith(("Equal", "Greater", "Less"))
    dtype = np.bool_ if compares else operands[0].dtype
    return _entrywise(graph, operation, operands, out, dtype, **fixed)


def _logical(operation: str, graph: Graph, out: ShapedArray, *given: Value) -> Value:
    if out.dtype != np.bool_:
        raise Unsupported("on the bits of integers")
    return _entrywise(graph, operation, given, out, np.bool_)


def _round(graph: Graph, out: ShapedArray, value: Value, *, rounding_method: Any) -> Value:
    if rounding_method != RoundingMethod.TO_NEAREST_EVEN:
        raise Unsupported("away from zero")
    return _numeric("Round", {}, graph, out, value)


def _select(graph: Graph, out: ShapedArray, which: Value, *cases: Value) -> Value:
    if which.dtype != np.bool_:
        raise Unsupported("by an integer")
    if_false, if_true = (_widened(graph, case) for case in cases)
    return _entrywise(graph, "Where", [which, if_true, if_false], out, if_true.dtype)


def _reduce(
    operation: str, graph: Graph, out: ShapedArray, value: Value, *, axes: Sequence[int], **_: Any
) -> Value:
    if math.prod(value.shape) == out.size:  # to ONNX, no axes would mean all of them
        return graph.reshape(value, out.shape)
    value = _widened(graph, value)
    operands = [value, integers(axis + 1 for axis in axes)]
    return graph.cast(graph.add(operation, operands, out.shape, value.dtype, keepdims=0), out.dtype)


def _locate(
    operation: str, graph: Graph, out: ShapedArray, value: Value, *, axes: Sequence[int], **_: Any
) -> Value:
    operands, axis = [_widened(graph, value)], int(axes[0]) + 1
    found = graph.add(operation, operands, out.shape, np.int64, axis=axis, keepdims=0)
    return graph.cast(found, out.dtype)


def _cumsum(graph: Graph, out: ShapedArray, value: Value, *, axis: int, reverse: bool) -> Value:
    operands = [_widened(graph, value), np.array(axis + 1, np.int64)]
    sums = graph.add("CumSum", operands, out.shape, operands[0].dtype, reverse=int(reverse))
    return graph.cast(sums, out.dtype)


def _dot(
    graph: Graph, out: ShapedArray, left: Value, right: Value, *, dimension_numbers: Any, **_: Any
) -> Value:
    def matrices(value: Value, side: int, summed_last: bool) -> Value:
        summed, shared = (list(axes[side]) for axes in dimension_numbers)
        kept = [axis for axis in range(len(value.shape)) if axis not in summed + shared]
        groups = [shared, kept, summed] if summed_last else [shared, summed, kept]
        value = graph.transpose(value, [axis for group in groups for axis in group])
        sizes = [math.prod((left, right)[side].shape[axis] for axis in group) for group in groups]
        return _widened(graph, graph.reshape(value, sizes if shared else sizes[1:]))

    # With the weights on the right, a whole batch is one matrix product.
    swapped = not isinstance(left, Tensor)
    rows = matrices(right if swapped else left, int(swapped), summed_last=True)
    columns = matrices(left if swapped else right, int(not swapped), summed_last=False)
    shape = (*rows.shape[:-1], columns.shape[-1])
    if rows.shape[:-1] == (1,) and not isinstance(columns, Tensor):
        rows = graph.reshape(rows, rows.shape[1:])
    operands = [rows, graph.cast(columns, rows.dtype)]
    result = graph.add("MatMul", operands, (*rows.shape[:-1], shape[-1]), rows.dtype)
    product = graph.reshape(result, shape)
    if swapped:
        product = graph.transpose(product, (0, 2, 1) if len(shape) == 3 else (1, 0))
    return graph.cast(graph.reshape(product, out.shape), out.dtype)


def _convolve(
    graph: Graph,
    out: ShapedArray,
    images: Value,
    kernel: Value,
    *,
    dimension_numbers: ConvDimensionNumbers,
    **given: Any,
) -> Value:
    if isinstance(kernel, Tensor):
        raise Unsupported("with a kernel that depends on the observation")
    if max(*given["lhs_dilation"], given["batch_group_count"]) > 1 or np.min(given["padding"]) < 0:
        raise Unsupported("as a transposed convolution")
    images = _widened(graph, graph.transpose(images, dimension_numbers.lhs_spec))
    kernel = _widened(graph, graph.transpose(kernel, dimension_numbers.rhs_spec))
    shape = [out.shape[axis] for axis in dimension_numbers.out_spec]
    # The convolution's own batch axis joins the graph's, and is parted from it again below.
    sides = images.shape[1:]
    merged = graph.add("Reshape", [images, integers((-1, *sides))], sides, images.dtype)
    maps = graph.add(
        "Conv",
        [merged, kernel],
        shape[1:],
        images.dtype,
        strides=integers(given["window_strides"]).tolist(),
        pads=np.transpose(given["padding"]).ravel().tolist(),
        dilations=integers(given["rhs_dilation"]).tolist(),
        group=int(given["feature_group_count"]),
    )
    parted = graph.add("Reshape", [maps, integers((-1, *shape))], shape, maps.dtype)
    order = np.argsort(dimension_numbers.out_spec).tolist()
    return graph.cast(graph.transpose(parted, order), out.dtype)


RULES: dict[str, Callable[..., Value]] = {
    **{name: partial(_numeric, operation, {}) for name, operation in _NUMERIC.items()},
    **{name: partial(_logical, name.title()) for name in ("and", "not", "or", "xor")},
    "rem": partial(_numeric, "Mod", {"fmod": 1}),
    "round": _round,
    "select_n": _select,
    "reduce_and": partial(_reduce, "ReduceMin"),
    "reduce_max": partial(_reduce, "ReduceMax"),
    "reduce_min": partial(_reduce, "ReduceMin"),
    "reduce_or": partial(_reduce, "ReduceMax"),
    "reduce_prod": partial(_reduce, "ReduceProd"),
    "reduce_sum": partial(_reduce, "ReduceSum"),
    "argmax": partial(_locate, "ArgMax"),
    "argmin": partial(_locate, "ArgMin"),
    "cumsum": _cumsum,
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
}
