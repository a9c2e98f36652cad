"""One TCP connection."""

import asyncio
import socket
from typing import Any

from paceline.server.connections import Connection, Connections
from paceline.server.conversation import Conversation
from paceline.server.framing import Framing

_LINGER_SECONDS = 1.0


class TcpConnection(Connection, asyncio.BufferedProtocol):
    def __init__(
        self, conversation: Conversation, framing: Framing, connections: Connections
    ) -> None:
        super().__init__(conversation, connections)
        self._framing, self._buffer = framing, bytearray()
        self._is_answering = self._is_clogged = self._is_reading_on = False
        self._has_said_all = self._has_ended = False

    @property
    def owes_message(self) -> bool:
        return super().owes_message or (bool(self._buffer) and not self._is_answering)

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        # Or a machine that vanishes would hold its lanes for ever.
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._has_ended = True
        self.forget()

    def get_buffer(self, size: int) -> memoryview:
        return self._connections.scratch

    def buffer_updated(self, size: int) -> None:
        if not self._has_ended:
            self._buffer += self._connections.scratch[:size]
            self._read_on()

    def eof_received(self) -> bool:
        """Messages that were sent ahead are still answered. TLS cannot stay half open."""
        self._has_said_all = True
        self._read_on()
        return self._transport.can_write_eof()

    def pause_writing(self) -> None:
        self._is_clogged = True

    def resume_writing(self) -> None:
        self._is_clogged = False
        self._read_on()

    def end(self, last: bytes | None) -> None:
        if self._has_ended:
            return
        self._has_ended, transport = True, self._transport
        self._buffer.clear()
        if last is not None:
            transport.write(self._framing.wrap(last))
        # Closing with input unread would reset the connection, and lose that last message.
        transport.resume_reading()
        if transport.can_write_eof():
            transport.write_eof()
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, transport.abort)

    def _read_on(self) -> None:
        if self._is_reading_on:  # a reply that came at once; the loop below goes on
            return
        self._is_reading_on = True
        try:
            while self._buffer and not (self._is_answering or self._is_clogged):
                if (payload := self._framing.take(self._buffer, self.most_bytes)) is None:
                    break
                self._is_answering, self.ticks = True, 0
                self.conversation.receive(payload, self._reply)
        except Exception as problem:
            self.refuse(problem)
        self._is_reading_on = False
        if self._has_said_all:
            if not (self._is_answering or self._is_clogged):
                self._transport.close()
        elif len(self._buffer) > self.most_bytes and (self._is_answering or self._is_clogged):
            # Any sooner, a client that is still sending its next message would never read again.
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def _reply(self, payload: bytes | None) -> None:
        self._is_answering = False
        if payload is not None and not self._has_ended:
            self._transport.write(self._framing.wrap(payload))
        if self._buffer or self._has_said_all:
            self._read_on()
