"""The binary payloads of the RELAAX protocol, version 1.1.0."""

import math
import re
import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from paceline.server import limits
from paceline.server.limits import Refused

_VERSION = 1
_NUMERIC = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|>[iu][248]|>f[248]")
_CHANNELS = {"L": 1, "P": 1, "RGB": 3, "YCbCr": 3, "LAB": 3, "HSV": 3, "RGBA": 4, "CMYK": 4}
_MOST_VALUES = 2 * limits.OBSERVATION_SIZE  # a byte of payload can cost many of memory


class _Tag(IntEnum):
    NULL, INT32, STRING, FLOAT64, BOOL, IMAGE, ARRAY, LIST = range(1, 9)
    INT64, DICT = 10, 11


_SCALARS = {_Tag.INT32: "<i", _Tag.INT64: "<q", _Tag.FLOAT64: "<d"}


class Picture(NamedTuple):
    """Bytes that RELAAX's own server would divide by 255."""

    pixels: np.ndarray


class _Reader:
    def __init__(self, payload: bytes) -> None:
        self._payload, self._at, self._values = payload, 0, 0

    def message(self) -> dict[str, Any]:
        self._count()  # the version, which no reader checks
        fields = {}
        while self._at < len(self._payload):
            key = self._text()
            fields[key] = self._value(depth=0)
        return fields

    def _value(self, depth: int) -> Any:
        self._values += 1
        if depth > limits.NESTING or self._values > _MOST_VALUES:
            raise Refused("The message is nested too deeply, or holds too many values.")
        match tag := self._bytes(1)[0]:
            case _Tag.NULL:
                return None
            case _Tag.INT32 | _Tag.INT64 | _Tag.FLOAT64:
                layout = _SCALARS[_Tag(tag)]
                return struct.unpack(layout, self._bytes(struct.calcsize(layout)))[0]
            case _Tag.STRING:
                return self._text()
            case _Tag.BOOL:
                return self._bytes(1) == b"\1"
            case _Tag.IMAGE:
                return self._image()
            case _Tag.ARRAY:
                return self._array()
            case _Tag.LIST:
                return [self._value(depth + 1) for _ in range(self._count())]
            case _Tag.DICT:
                return {self._text(): self._value(depth + 1) for _ in range(self._count())}
        raise Refused(f"The message has a value of the unknown type {tag}.")

    def _array(self) -> np.ndarray:
        dtype, axes = self._text(), self._count()
        if not _NUMERIC.fullmatch(dtype) or axes > limits.NESTING:
            raise Refused(f"An array must be numeric, with at most {limits.NESTING} axes.")
        return self._data(dtype, [self._count() for _ in range(axes)])

    def _image(self) -> np.ndarray | Picture:
        mode, width, height = self._text(), self._count(), self._count()
        if mode == "F":
            return self._data("float32", [height, width])
        if mode == "1":
            return np.unpackbits(self._data("uint8", [height, -(-width // 8)]), axis=1)[:, :width]
        if mode not in _CHANNELS:
            raise Refused(f"Images of mode {mode[:16]!r} are not supported.")
        pixels = self._data("uint8", [height, width, _CHANNELS[mode]][: 2 + (_CHANNELS[mode] > 1)])
        return pixels if mode == "P" else Picture(pixels)

    def _data(self, dtype: str, shape: list[int]) -> np.ndarray:
        data = self._bytes(self._count())
        expected = math.prod(shape) * np.dtype(dtype).itemsize
        if len(data) != expected or math.prod(filter(None, shape)) > limits.MESSAGE_BYTES:
            raise Refused(f"An array of shape {shape} cannot have {len(data)} bytes.")
        return np.frombuffer(data, dtype).reshape(shape)

    def _text(self) -> str:
        return self._bytes(self._count()).decode(errors="replace")

    def _count(self) -> int:
        return int.from_bytes(self._bytes(4), "little")

    def _bytes(self, count: int) -> bytes:
        start, self._at = self._at, self._at + count
        if self._at > len(self._payload):
            raise Refused("The message ends in the middle of a value.")
        return self._payload[start : self._at]


def decode(payload: bytes) -> dict[str, Any]:
    return _Reader(payload).message()


def encode(fields: dict[str, Any]) -> bytes:
    """Takes what a reply can hold."""
    return _counts(_VERSION) + b"".join(_text(key) + _tagged(fields[key]) for key in fields)


def _tagged(value: Any) -> bytes:
    if value is None:
        return bytes([_Tag.NULL])
    if isinstance(value, str):
        return bytes([_Tag.STRING]) + _text(value)
    if isinstance(value, int):
        return bytes([_Tag.INT32]) + struct.pack("<i", value)
    header = _text(value.dtype.name) + _counts(value.ndim, *value.shape, value.nbytes)
    return bytes([_Tag.ARRAY]) + header + value.tobytes()


def _text(text: str) -> bytes:
    return _counts(len(encoded := text.encode())) + encoded


def _counts(*counts: int) -> bytes:
    return struct.pack(f"<{len(counts)}I", *counts)
