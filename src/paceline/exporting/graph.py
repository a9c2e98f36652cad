"""A list of ONNX operations, without the ONNX package.

JAX traces one observation. Here, every tensor has a batch axis before the shape that JAX knew.
Constants are NumPy arrays and have none.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

OPSET = 18

type Shape = tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape  # without the batch axis
    dtype: np.dtype

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, ('batch', *self.shape)))}]"


type Value = Tensor | np.ndarray


class Node(NamedTuple):
    operation: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


def integers(values: Iterable[int]) -> np.ndarray:
    """Shapes and axes, in the type that ONNX wants them."""
    return np.array(list(values), np.int64)


class Graph:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.inputs = list(inputs)
        self.outputs: list[Tensor] = []
        self.nodes: list[Node] = []
        self.constants: dict[str, np.ndarray] = {}
        self._before_reshaping: dict[Tensor, Tensor] = {}

    def add(
        self,
        operation: str,
        operands: Iterable[Value],
        shape: Iterable[int],
        dtype: DTypeLike,
        **attributes: Any,
    ) -> Tensor:
        result = Tensor(f"{operation}_{len(self.nodes)}", tuple(shape), np.dtype(dtype))
        self.nodes.append(Node(operation, list(map(self._name, operands)), result.name, attributes))
        return result

    def finish(self, outputs: dict[str, Value]) -> None:
        """Name the results, and drop all that they do not depend on."""
        for name, value in outputs.items():
            self.nodes.append(Node("Identity", [self.batched(value).name], name, {}))
            self.outputs.append(Tensor(name, value.shape, value.dtype))
        needed = set(outputs)
        for node in reversed(self.nodes):
            if node.output in needed:
                needed.update(node.inputs)
        self.nodes = [node for node in self.nodes if node.output in needed]
        self.constants = {name: array for name, array in self.constants.items() if name in needed}

    def batched(self, value: Value) -> Tensor:
        """A constant repeated for each row, for the operations that do not broadcast."""
        if isinstance(value, Tensor):
            return value
        rows = self.add("Shape", self.inputs[:1], (), np.int64, end=1)
        if value.ndim:
            rows = self.add("Concat", [rows, integers(value.shape)], (), np.int64, axis=0)
        return self.add("Expand", [value, rows], value.shape, value.dtype)

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        if value.dtype == dtype:
            return value
        if not isinstance(value, Tensor):
            return value.astype(dtype)
        return self.add("Cast", [value], value.shape, dtype, to=np.dtype(dtype).name)

    def reshape(self, value: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        if not isinstance(value, Tensor):
            return value.reshape(shape)
        # Traced code adds and drops axes of length 1 all the time. A run of that is one node.
        source = self._before_reshaping.get(value, value)
        for same in (value, source):
            if same.shape == shape:
                return same
        result = self.add("Reshape", [source, integers((-1, *shape))], shape, value.dtype)
        self._before_reshaping[result] = source
        return result

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        if not isinstance(value, Tensor):
            return value.transpose(order)
        shape = [value.shape[axis] for axis in order]
        moved = [axis for axis in order if value.shape[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(value, shape)
        permutation = [0, *(int(axis) + 1 for axis in order)]
        return self.add("Transpose", [value], shape, value.dtype, perm=permutation)

    def _name(self, value: Value) -> str:
        if isinstance(value, Tensor):
            return value.name
        # Named by content, so that weights that are used twice are stored once.
        digest = hashlib.sha256(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        name = f"constant_{digest.hexdigest()[:16]}"
        self.constants[name] = value
        return name
