"""One WebSocket connection, and who may open one."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from http import HTTPStatus

from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection

from paceline.server.connections import Connection, Connections
from paceline.server.conversation import Conversation


class WebSocketConnection(Connection):
    """The library's pings find a client that stalls in the middle of a message."""

    def __init__(
        self, conversation: Conversation, socket: ServerConnection, connections: Connections
    ) -> None:
        super().__init__(conversation, connections)
        self._socket = socket
        self._ending: asyncio.Task[None] | None = None
        self._reply: asyncio.Future[bytes | None] | None = None

    async def run(self) -> None:
        try:
            if self._connections.add(self):
                await self._converse()
        except ConnectionClosed:
            pass
        except Exception as problem:
            self.refuse(problem)
        finally:
            self.forget()
        if self._ending is not None:
            await self._ending

    def end(self, last: bytes | None) -> None:
        self._ending = self._ending or asyncio.create_task(self._end(last))
        # A closed conversation gives no reply, and the library waits for every handler to return.
        if self._reply is not None and not self._reply.done():
            self._reply.set_result(None)

    async def _converse(self) -> None:
        async for payload in self._socket:
            if self._ending is not None:
                return
            self._reply = reply = asyncio.get_running_loop().create_future()
            self.conversation.receive(payload, reply.set_result)
            # The library reads this for each frame, and has no other way to raise its limit.
            self._socket.protocol.max_message_size = self.most_bytes
            if (answer := await reply) is not None:
                await self._socket.send(answer, text=True)

    async def _end(self, last: bytes | None) -> None:
        with suppress(ConnectionClosed):
            if last is not None:
                await self._socket.send(last, text=True)
            await self._socket.close()


def origin_guard(
    allowed: Collection[str], log: Callable[[str], None]
) -> Callable[[ServerConnection, Request], Response | None]:
    """Any page that the user visits can reach loopback. Browsers say which; programs say none."""
    known = {origin.rstrip("/").lower() for origin in allowed}

    def guard(socket: ServerConnection, request: Request) -> Response | None:
        for origin in request.headers.get_all("Origin"):
            if origin.lower() not in known:
                log(f"Refused a page from {origin[:200]!r}. If it is yours, pass --allow-origin.")
                return socket.respond(HTTPStatus.FORBIDDEN, "This origin is not allowed.\n")
        return None

    return guard
