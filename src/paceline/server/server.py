"""The listening sockets, run a slice at a time by whoever owns the stream."""

import asyncio
import hmac
import logging
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from websockets.asyncio.server import ServerConnection, serve

from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.server import declared, limits
from paceline.server.connections import Connections
from paceline.server.conversation import Conversation
from paceline.server.framing import LENGTH_PREFIXED, NETSTRINGS, Framing
from paceline.server.hub import Hub
from paceline.server.launcher import Launcher
from paceline.server.limits import Refused
from paceline.server.metrics import ClientMetrics
from paceline.server.native import Native
from paceline.server.network import EVERYWHERE, LOOPBACK, PORT_NAMES, TOKEN_VARIABLE, Network
from paceline.server.relaax import RelaaxBinary, RelaaxJson
from paceline.server.tcp import TcpConnection
from paceline.server.websocket import WebSocketConnection, origin_guard
from paceline.streams.stream import Stream

_LOG_LINES_PER_SECOND = 5
_SECONDS_FOR_FAREWELLS = 1.0
# The library would print a traceback for each stranger that fails the handshake.
_SILENT = logging.Logger("paceline.websockets", logging.CRITICAL)


class Server:
    """`open_stream` is given the first client's spaces, and raises `UsageError` to refuse them."""

    def __init__(
        self,
        network: Network,
        open_stream: Callable[[Spec], Stream],
        only_plays: bool,
        say: Callable[[str], None],
    ) -> None:
        self._network, self._open_stream, self._only_plays = network, open_stream, only_plays
        self._say, self._lines_left = say, _LOG_LINES_PER_SECOND
        self._loop = asyncio.new_event_loop()
        self._connections = Connections(self.log)
        self._metrics = ClientMetrics()
        # Bounds of observations are compared among clients only. No network needs them.
        self._bounds_matter = not only_plays
        self._listeners: list[Any] = []
        self._launcher: Launcher | None = None
        self._failure: BaseException | None = None
        self._ticked_at = time.monotonic()
        self.hub: Hub | None = None
        self.ports: dict[str, int | None] = dict.fromkeys(PORT_NAMES)

    @property
    def is_exhausted(self) -> bool:
        finished = self._launcher is not None and self._launcher.have_all_finished
        return finished and not self._connections.open

    def listen(self, relaax_spec: Spec | None) -> None:
        tls = self._network.tls()
        starters: dict[str, Any] = {
            "port": partial(self._tcp, lambda: Native(self, msgspec.msgpack), LENGTH_PREFIXED, tls),
            "ws_port": partial(self._websocket, lambda: Native(self, msgspec.json), tls),
        }
        if relaax_spec is not None:
            binary, text = (partial(kind, self, relaax_spec) for kind in (RelaaxBinary, RelaaxJson))
            starters["relaax_port"] = partial(self._tcp, binary, NETSTRINGS, None)
            starters["relaax_ws_port"] = partial(self._websocket, text, None)
        for name, start in starters.items():
            if listener := self._network.bind(name):
                self.ports[name] = listener.getsockname()[1]
                self._listeners.append(self._loop.run_until_complete(start(listener)))

    def addresses(self) -> dict[str, str]:
        """For a client on this machine, by the name of the variable that `launch` sets."""
        host, secure = self._network.host, self._network.certificate is not None
        host = EVERYWHERE.get(host, host)
        host = f"[{host}]" if ":" in host else host
        forms = {
            "port": ("PACELINE_ADDRESS", f"{'tls://' * secure}{host}"),
            "ws_port": ("PACELINE_WS_ADDRESS", f"ws{'s' * secure}://{host}"),
            "relaax_port": ("PACELINE_RELAAX_ADDRESS", LOOPBACK),
            "relaax_ws_port": ("PACELINE_RELAAX_WS_ADDRESS", f"ws://{LOOPBACK}"),
        }
        return {forms[k][0]: f"{forms[k][1]}:{port}" for k, port in self.ports.items() if port}

    def launch(self, command: str, copies: int) -> None:
        token = {TOKEN_VARIABLE: self._network.token} if self._network.token else {}
        self._launcher = Launcher(command, self.addresses() | token, self._say)
        self._launcher.start(copies)

    def drive(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, self._loop.stop)
        self._loop.run_forever()
        timer.cancel()
        if time.monotonic() - self._ticked_at >= 1:
            self._ticked_at, self._lines_left = time.monotonic(), _LOG_LINES_PER_SECOND
            self._loop.call_soon(self._connections.tick)

    def raise_failure(self) -> None:
        if failure := self._failure or (self.hub and self.hub.failure):
            raise failure
        if self._launcher:
            self._launcher.tend()

    def gauges(self) -> dict[str, Any]:
        return {"clients": len(self._connections.open)} | self._metrics.take_means()

    def close(self, run_is_over: bool) -> None:
        """Clients that are not told that the run is over will wait for the server to come back."""
        try:
            ending = self._loop.create_task(self._shut_down(run_is_over))
            ending.add_done_callback(lambda _: self._loop.stop())
            while not ending.done():  # the hub may still pause the loop
                self._loop.run_forever()
        finally:
            self._loop.close()
            if self._launcher:
                self._launcher.stop(were_told=run_is_over)

    def check_token(self, token: str | None) -> None:
        expected = self._network.token
        if expected and not hmac.compare_digest((token or "").encode(), expected.encode()):
            raise Refused("token is missing or wrong.")

    def expect(self, spec: Spec) -> None:
        """Begin the run on spaces that no client has declared."""
        self._bounds_matter = False
        self.admit(spec)

    def admit(self, spec: Spec) -> Hub:
        if self.hub is None:
            try:
                self.hub = Hub(self._open_stream(spec), self._only_plays)
            except UsageError as error:
                raise Refused(str(error)) from None
            except Exception as error:  # asyncio would only log it
                self._failure = error
                raise Refused("The server could not start the run.") from None
            finally:
                if self._loop.is_running():
                    self._loop.stop()  # the owner has a run to begin
        if found := declared.difference(self.hub.stream.spec, spec, self._bounds_matter):
            raise Refused(found)
        return self.hub

    def note(self, metrics: dict[str, float]) -> None:
        if left_out := self._metrics.note(metrics):
            self.log(
                f"A report holds {limits.METRICS} client metrics, so {left_out[0]!r} is left out."
            )

    def log(self, message: str) -> None:
        """For what a client can cause: it cannot flood the terminal, or send it control codes."""
        self._lines_left -= 1
        if self._lines_left >= 0:
            self._say("".join(c if c.isprintable() else " " for c in message[:1000]))

    async def _tcp(
        self, begin: Callable[[], Conversation], framing: Framing, tls: Any, listener: socket.socket
    ) -> Any:
        return await self._loop.create_server(
            lambda: TcpConnection(begin(), framing, self._connections),
            sock=listener,
            ssl=tls,
            backlog=limits.CONNECTIONS,
        )

    async def _websocket(
        self, begin: Callable[[], Conversation], tls: Any, listener: socket.socket
    ) -> Any:
        async def handle(client: ServerConnection) -> None:
            await WebSocketConnection(begin(), client, self._connections).run()

        return await serve(
            handle,
            sock=listener,
            ssl=tls,
            backlog=limits.CONNECTIONS,
            server_header=None,  # it would tell strangers the releases of Python and the library
            process_request=origin_guard(self._network.origins, self.log),
            compression=None,  # a small message could unpack to a large one
            max_size=limits.HELLO_BYTES,
            max_queue=2,
            open_timeout=limits.SECONDS_TO_FINISH,
            ping_interval=limits.SECONDS_TO_FINISH,
            ping_timeout=limits.SECONDS_TO_FINISH,
            close_timeout=_SECONDS_FOR_FAREWELLS,
            logger=_SILENT,
        )

    async def _shut_down(self, run_is_over: bool) -> None:
        self._connections.end_all(run_is_over)
        await asyncio.sleep(0.05)  # or closing a WebSocket listener would cut in before a farewell
        for listener in self._listeners:
            listener.close()
        closing = [asyncio.ensure_future(listener.wait_closed()) for listener in self._listeners]
        if closing:
            await asyncio.wait(closing, timeout=2 * _SECONDS_FOR_FAREWELLS)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0)
