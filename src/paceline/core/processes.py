"""A Python process of our own, which ends when its parent does, with all that it has started."""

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

# Unlike multiprocessing's spawn, this does not run the user's script again.
_START = (
    "import sys; given, sys.path[:] = sys.argv[1], sys.argv[2:]; del sys.argv[1:]; "
    f"from {__name__} import _begin; _begin(*given.split())"
)


class Subprocess:
    def __init__(
        self, module: str, descriptors: Sequence[int], variables: Mapping[str, str]
    ) -> None:
        """Calls `main(*descriptors)` of the module. The user's own variables win over these."""
        self._lifeline, theirs = socket.socketpair()  # nothing is ever sent on it
        with theirs:
            inherited = (theirs.fileno(), *descriptors)
            given = " ".join(map(str, (module, os.getpid(), *inherited)))
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, given, *sys.path],
                pass_fds=inherited,
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints must not get among the JSON lines
                env={**variables, **os.environ},
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        self.pid = self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def ending(self) -> str:
        """In words, once it has ended."""
        code = self._process.returncode
        return f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"

    def terminate(self) -> None:
        self._process.terminate()

    def reap(self, deadline: float) -> None:
        """Wait for it until this time on the monotonic clock, and then kill what is left."""
        if self._lifeline.fileno() < 0:  # its number may be another process's by now
            return
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._lifeline.close()


def _begin(module: str, *numbers: str) -> None:
    parent, lifeline, *descriptors = map(int, numbers)
    _follow(parent, lifeline)
    for descriptor in (lifeline, *descriptors):
        os.set_inheritable(descriptor, False)  # or a simulator's process would hold them open
    importlib.import_module(module).main(*descriptors)


def _follow(parent: int, lifeline: int) -> None:
    """End, with any simulator, when the parent does, even in a step that never returns."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        time.sleep(1)  # one that is not stuck closes its environments meanwhile
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        import fcntl

        # The kernel kills this process group when the other end closes. Unlike the thread, that
        # needs no GIL, which a stuck C extension may be holding.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
