"""The parent's side of one of a crew's processes."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe

import cloudpickle

from paceline.groups.child import Failed, Finished, News, Task

# Unlike multiprocessing's spawn, this does not run the user's script again.
_START = (
    "import sys; numbers, sys.path[:] = sys.argv[1:4], sys.argv[4:]; del sys.argv[1:]; "
    "from paceline.groups.child import main; main(*map(int, numbers))"
)
_SHARED_ACCELERATOR = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_SECONDS_TO_EXIT = 2


class Child:
    def __init__(self, cores: list[int]) -> None:
        """It is held to `cores`, so that its run picks threads and workers for those alone."""
        self.connection, theirs = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()  # nothing is ever sent on it
        with theirs, their_lifeline:
            descriptors = (theirs.fileno(), their_lifeline.fileno())
            arguments = map(str, (*descriptors, os.getpid(), *sys.path))
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, *arguments],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints must not get among the JSON lines
                env=_SHARED_ACCELERATOR | dict(os.environ),
                start_new_session=True,  # Ctrl-C is for the parent to pass on
            )
        self.cores, self._deadline = cores, 0.0
        if hasattr(os, "sched_setaffinity"):
            with suppress(OSError):
                os.sched_setaffinity(self._process.pid, cores)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def begin(self, task: Task) -> None:
        with suppress(ConnectionError):  # `receive` reports it
            self.connection.send_bytes(cloudpickle.dumps(task))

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
        code = self._process.returncode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        return Failed(f"The training process ended with {how}.", has_died=True)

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
        if self._lifeline.fileno() < 0:  # its number may be another process's by now
            return
        self.dismiss()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, self._deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._lifeline.close()
