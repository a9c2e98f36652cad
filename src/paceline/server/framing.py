"""Cutting a TCP stream into messages."""

from collections.abc import Callable
from typing import NamedTuple

from paceline.server.limits import Refused

_MOST_DIGITS = 9


class Framing(NamedTuple):
    # Removes and returns the first message of at most so many bytes; None if it is not all there.
    take: Callable[[bytearray, int], bytes | None]
    wrap: Callable[[bytes], bytes]


def _take_prefixed(buffer: bytearray, most: int) -> bytes | None:
    return None if len(buffer) < 4 else _take(buffer, 4, int.from_bytes(buffer[:4]), b"", most)


def _take_netstring(buffer: bytearray, most: int) -> bytes | None:
    digits, colon, _ = buffer[: _MOST_DIGITS + 1].partition(b":")
    if buffer and not (digits.isdigit() and len(digits) <= _MOST_DIGITS):
        raise Refused("The message is not a netstring.")
    return _take(buffer, len(digits) + 1, int(digits), b",", most) if colon else None


def _take(buffer: bytearray, start: int, length: int, trailer: bytes, most: int) -> bytes | None:
    if length > most:
        raise Refused(f"length: a message of {length:,} bytes is over the limit of {most:,}.")
    end = start + length + len(trailer)
    if len(buffer) < end:
        return None
    if buffer[start + length : end] != trailer:
        raise Refused("The message is not a netstring.")
    payload = bytes(buffer[start : start + length])
    del buffer[:end]
    return payload


LENGTH_PREFIXED = Framing(_take_prefixed, lambda payload: len(payload).to_bytes(4) + payload)
NETSTRINGS = Framing(_take_netstring, lambda payload: b"%d:%b," % (len(payload), payload))
