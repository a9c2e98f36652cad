"""A bare Python server that sends back what it gets."""

import asyncio
import json
from contextlib import suppress
from typing import Any


class Echo(asyncio.BufferedProtocol):
    """A plain `Protocol` would allocate 256 kB for each read, and be an easier mark."""

    def connection_made(self, transport: Any) -> None:
        self._write, self._buffer = transport.write, bytearray(4096)

    def get_buffer(self, size: int) -> bytearray:
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        self._write(self._buffer[:size])


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Echo, "127.0.0.1", 0)
    print(json.dumps({"port": server.sockets[0].getsockname()[1]}), flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
