"""The pipes between the trainer and one worker.

A step is one byte each way, with the data on the shared board. Unlike a flag in that memory, a
pipe orders memory on every processor and tells each side at once when the other has died.
"""

import os
import select
import time
from multiprocessing.connection import Connection
from typing import Any

from paceline.core import pickling

SIGNAL, MESSAGE = b".", b"m"

# Waking an idle core costs as much as ten CartPole steps, so short waits need not sleep.
SPIN_SECONDS = 0.001
_POLLS_PER_YIELD = 16  # on a crowded machine, the other side may be waiting for this core


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._reader = Connection(incoming, writable=False)
        self._writer = Connection(outgoing, readable=False)
        self._poller = select.poll()
        self._poller.register(incoming, select.POLLIN)

    def signal(self) -> None:
        os.write(self._outgoing, SIGNAL)

    def send(self, message: Any) -> None:
        payload = pickling.dumps(message)
        os.write(self._outgoing, MESSAGE)
        self._writer.send_bytes(payload)

    def ready(self, seconds: float | None, spin_seconds: float) -> bool:
        poll, deadline = self._poller.poll, time.perf_counter() + spin_seconds
        while time.perf_counter() < deadline:
            for _ in range(_POLLS_PER_YIELD):
                if poll(0):
                    return True
            os.sched_yield()
        return bool(poll(None if seconds is None else 1000 * seconds))

    def receive(self) -> Any:
        """A message, or None for a signal. Raises `EOFError` if the other side has gone."""
        kind = os.read(self._incoming, 1)
        if not kind:
            raise EOFError
        return None if kind == SIGNAL else self._reader.recv()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
