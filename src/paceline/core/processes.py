"""A process that ends when its parent does, with all that it has started."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

# Unlike multiprocessing's spawn, this does not run the user's script again.
_START = (
    "import sys; given, sys.path[:] = sys.argv[1], sys.argv[2:]; del sys.argv[1:]; "
    f"from {__name__} import _begin; _begin(*given.split())"
)


class Subprocess:
    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], descriptors: Sequence[int] = ()
    ) -> None:
        lifeline, theirs = socket.socketpair()  # nothing is ever sent on it
        with lifeline, theirs:
            self._process = subprocess.Popen(
                command,
                pass_fds=(theirs.fileno(), *descriptors),
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints must not get among the JSON lines
                env=variables,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
            self.pid = self._process.pid
            _kill_at_hang_up(theirs, self.pid)
            self._lifeline = lifeline.dup()

    @classmethod
    def calling(cls, module: str, descriptors: Sequence[int], variables: Mapping[str, str]) -> Self:
        """Calls `main(*descriptors)` of the module. The user's own variables win over these."""
        given = " ".join(map(str, (module, os.getpid(), *descriptors)))
        command = [sys.executable, "-u", "-c", _START, given, *sys.path]
        return cls(command, {**variables, **os.environ}, descriptors)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def has_succeeded(self) -> bool:
        return self._process.poll() == 0

    @property
    def ending(self) -> str:
        """In words, once it has ended."""
        code = self._process.returncode
        return f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"

    def terminate(self) -> None:
        self._process.terminate()

    def signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def wait(self, deadline: float) -> None:
        """Until it ends, or until this time on the monotonic clock."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))

    def reap(self, deadline: float = 0) -> None:
        """Wait for it, and then kill what is left."""
        if self._lifeline.fileno() < 0:  # its number may be another process's by now
            return
        self.wait(deadline)
        self.signal_group(signal.SIGKILL)
        self._process.wait()
        self._lifeline.close()


def _kill_at_hang_up(end: socket.socket, group: int) -> None:
    """The kernel does it, so it works on any program, and on one that is stuck holding the GIL."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)


def _begin(module: str, *numbers: str) -> None:
    parent, *descriptors = map(int, numbers)
    threading.Thread(target=_follow, args=[parent], daemon=True).start()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)  # or a simulator's process would hold them open
    importlib.import_module(module).main(*descriptors)


def _follow(parent: int) -> None:
    """For where the kernel does not end it, or a fork of the parent still holds the lifeline."""
    while os.getppid() == parent:
        time.sleep(0.25)
    time.sleep(1)  # one that is not stuck closes its environments meanwhile
    os.killpg(0, signal.SIGKILL)
