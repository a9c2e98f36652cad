"""Reports as the records of a TensorBoard event file.

The few fields of `event.proto` that scalars need are encoded here, because the libraries that write
them are slow to import: tensorboardX also loads boto3 and PyTorch wherever they are installed.
"""

import math
import struct
import time
from functools import cache
from typing import Any

import numpy as np

_VARINT, _DOUBLE, _BYTES, _FLOAT = 0, 1, 2, 5  # protobuf's wire types
_WALL_TIME, _STEP, _FILE_VERSION, _SUMMARY, _SESSION_LOG = 1, 2, 3, 5, 7  # fields of an Event
_VALUE, _TAG, _SIMPLE_VALUE = 1, 1, 2  # of a Summary, and of each of its values
_STATUS, _START = 1, 1  # of a SessionLog
_CASTAGNOLI, _CRC_MASK = 0x82F63B78, 0xA282EAD8


def opening(step: int) -> bytes:
    """How a file begins. A TensorBoard that is running drops what it has read from `step` on."""
    version = _event(0, _nested(_FILE_VERSION, b"brain.Event:2"))
    return version + _event(step, _nested(_SESSION_LOG, _key(_STATUS, _VARINT) + _varint(_START)))


def report(metrics: dict[str, Any]) -> bytes:
    values = (
        _nested(_TAG, name.encode()) + _key(_SIMPLE_VALUE, _FLOAT) + _single(value)
        for name, value in metrics.items()
        if name != "steps" and value is not None
    )
    summary = b"".join(_nested(_VALUE, value) for value in values)
    return _event(metrics["steps"], _nested(_SUMMARY, summary))


def _event(step: int, content: bytes) -> bytes:
    """Framed as a TFRecord."""
    when = _key(_WALL_TIME, _DOUBLE) + struct.pack("<d", time.time())
    data = when + _key(_STEP, _VARINT) + _varint(step) + content
    length = struct.pack("<Q", len(data))
    return length + _checksum(length) + data + _checksum(data)


def _nested(field: int, data: bytes) -> bytes:
    return _key(field, _BYTES) + _varint(len(data)) + data


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _single(value: float) -> bytes:
    try:
        return struct.pack("<f", float(value))
    except OverflowError:
        return _single(math.inf if value > 0 else -math.inf)


def _checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as TFRecord has it."""
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _CRC_MASK) & 0xFFFFFFFF)


@cache
def _crc_table() -> list[int]:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * _CASTAGNOLI
    return table.tolist()
