"""The parent's side of one of a crew's processes."""

import os
import time
from contextlib import suppress
from multiprocessing import Pipe

from paceline.core import pickling
from paceline.core.processes import Subprocess
from paceline.groups import child
from paceline.groups.child import Failed, Finished, News, Task

_SHARED_ACCELERATOR = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_SECONDS_TO_EXIT = 2


class Child:
    def __init__(self, cores: list[int]) -> None:
        """It is held to `cores`, so that its run picks threads and workers for those alone."""
        self.connection, theirs = Pipe()
        with theirs:
            self._process = Subprocess.calling(
                child.__name__, [theirs.fileno()], _SHARED_ACCELERATOR
            )
        self.cores, self._deadline = cores, 0.0
        if hasattr(os, "sched_setaffinity"):
            with suppress(OSError):
                os.sched_setaffinity(self._process.pid, cores)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive

    def begin(self, task: Task) -> None:
        with suppress(ConnectionError):  # `receive` reports it
            self.connection.send_bytes(pickling.dumps(task))

    def answer(self, goes_on: bool) -> None:
        with suppress(ConnectionError):
            self.connection.send(goes_on)

    def receive(self) -> News | Finished | Failed | None:
        """None if it has nothing to say yet."""
        was_alive = self.is_alive  # its children may keep the connection open
        with suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
            if was_alive:
                return None
        self.close()
        return Failed(f"The training process ended with {self._process.ending}.", has_died=True)

    def interrupt(self) -> None:
        """A run saves and returns. Before a run has begun, the process just ends."""
        self._process.terminate()

    def dismiss(self) -> None:
        """Let it exit. Those that are dismissed together share one wait."""
        if not self.connection.closed:
            self.connection.close()
            self._deadline = time.monotonic() + _SECONDS_TO_EXIT

    def close(self) -> None:
        """End it, and whatever it started."""
        self.dismiss()
        self._process.reap(self._deadline)
