"""One connection: MessagePack, with a length in front of each message."""

import select
import socket
import ssl
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec

from paceline_client.errors import Refused, RunOver


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"A {type(value).__name__} cannot be sent.")
    return value.tolist()


_encode = msgspec.msgpack.Encoder(enc_hook=_from_numpy).encode
_decode = msgspec.msgpack.Decoder().decode


class Link:
    """Raises `OSError` once the connection is lost."""

    def __init__(self, address: str, tls: ssl.SSLContext | None, seconds: float) -> None:
        """`seconds` bounds the wait to connect."""
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.scheme not in ("", "tcp", "tls") or not parts.hostname or not parts.port:
            raise ValueError(f"Expected an address such as 127.0.0.1:7000, not {address!r}.")
        self._socket = socket.create_connection((parts.hostname, parts.port), seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._socket.settimeout(None)  # the server may be compiling or learning
        if parts.scheme == "tls" or tls is not None:
            context = tls or ssl.create_default_context()
            self._socket = context.wrap_socket(self._socket, server_hostname=parts.hostname)
        self._buffer = bytearray()

    def send(self, message: dict[str, Any]) -> None:
        payload = _encode(message)
        self._socket.sendall(len(payload).to_bytes(4, "big") + payload)

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if it has not come within `timeout` seconds."""
        buffer, deadline = self._buffer, None if timeout is None else time.monotonic() + timeout
        while len(buffer) < 4 or len(buffer) < (end := 4 + int.from_bytes(buffer[:4], "big")):
            if deadline is not None and not self._is_readable(deadline):
                return None
            if not (data := self._socket.recv(2**16)):
                raise ConnectionResetError("the server closed the connection")
            buffer += data
        message: dict[str, Any] = _decode(buffer[4:end])
        del buffer[:end]
        if message["type"] == "error":
            raise Refused(message["message"])
        if message["type"] == "done":
            raise RunOver
        return message

    def close(self) -> None:
        self._socket.close()

    def _is_readable(self, deadline: float) -> bool:
        return bool(select.select([self._socket], [], [], max(0, deadline - time.monotonic()))[0])
