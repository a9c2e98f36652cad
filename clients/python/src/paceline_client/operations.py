"""The ONNX operations (opset 18) that an exported policy is made of, as far as it uses them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = np.ndarray


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b  # integers round toward 0


def _slice(x: Array, starts: Array, ends: Array, axes: Array, steps: Array) -> Array:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(*(a.tolist() for a in (axes, starts, ends, steps)), strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


def _reduction(function: np.ufunc) -> Callable[..., Array]:
    return lambda x, axes, keepdims: function.reduce(x, tuple(axes.tolist()), x.dtype)


def _cumsum(x: Array, axis: Array, reverse: int) -> Array:
    flipped = (int(axis),) if reverse else ()
    return np.flip(np.flip(x, flipped).cumsum(int(axis), x.dtype), flipped)


def _convolve(
    x: Array, kernel: Array, strides: list[int], pads: list[int], dilations: list[int], group: int
) -> Array:
    rank = len(strides)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel.shape[2:], dilations, strict=True)]
    windows = sliding_window_view(x, (*x.shape[:2], *spans))[0, 0]
    every = [slice(None, None, step) for step in (*strides, 1, 1, *dilations)]
    windows = windows[tuple(every)]  # [*places, batch, channels, *kernel]
    patches = windows.reshape(-1, group, kernel[0].size).swapaxes(0, 1)
    maps = patches @ kernel.reshape(group, -1, kernel[0].size).swapaxes(1, 2)
    maps = maps.swapaxes(0, 1).reshape(*windows.shape[: rank + 1], -1)
    return np.moveaxis(maps, (-2, -1), (0, 1))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "ArgMax": lambda x, axis, keepdims: x.argmax(axis),
    "ArgMin": lambda x, axis, keepdims: x.argmin(axis),
    "Cast": lambda x, to: x.astype(to),
    "Ceil": np.ceil,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Conv": _convolve,
    "Cos": np.cos,
    "CumSum": _cumsum,
    "Div": _divide,
    "Equal": np.equal,
    "Erf": lambda x: np.vectorize(math.erf, [x.dtype])(x),
    "Exp": np.exp,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape.tolist())),
    "Floor": np.floor,
    "Gather": lambda x, positions, axis: x.take(positions, axis),
    "GatherElements": np.take_along_axis,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Identity": lambda x: x,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "MatMul": np.matmul,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mod": lambda a, b, fmod: np.fmod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": lambda x, power: np.power(x, power, dtype=x.dtype),
    "ReduceMax": _reduction(np.maximum),
    "ReduceMin": _reduction(np.minimum),
    "ReduceProd": _reduction(np.multiply),
    "ReduceSum": _reduction(np.add),
    "Reshape": lambda x, shape: x.reshape(shape),
    "Round": np.rint,
    "Shape": lambda x, end: np.array(x.shape[:end], np.int64),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": np.sign,
    "Sin": np.sin,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Where": np.where,
    "Xor": np.logical_xor,
}
