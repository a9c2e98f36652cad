"""The trainer's side of one worker process."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Any

from paceline.core.errors import EnvError, PacelineError
from paceline.core.stop import Abandoned, Stop
from paceline.envs.channel import Channel

# Unlike multiprocessing's spawn, this does not run the user's script again.
_START = (
    "import sys; numbers, sys.path[:] = sys.argv[1:6], sys.argv[6:]; del sys.argv[1:]; "
    "from paceline.envs.worker import main; main(*map(int, numbers))"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_TO_CLOSE = 3
_SECONDS_IF_BUSY = 0.5


class Worker:
    def __init__(self, board_descriptor: int) -> None:
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._channel = Channel(our_input, our_output)
        self._lifeline, their_lifeline = socket.socketpair()  # nothing is ever sent on it
        with closing(Channel(their_input, their_output)), their_lifeline:
            descriptors = (their_input, their_output, board_descriptor, their_lifeline.fileno())
            arguments = map(str, (*descriptors, os.getpid(), *sys.path))
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, *arguments],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints must not get among the JSON lines
                env=_ONE_THREAD | dict(os.environ),
                start_new_session=True,  # Ctrl-C is for the trainer to handle
            )
        self._unanswered = 0
        self._deadline = 0.0
        self.spins = False  # whether it and the trainer stay awake while they wait for each other

    def request(self, method: str | None = None, *arguments: Any) -> None:
        """Start a method of the worker's copies; without one, a step."""
        self._unanswered += 1
        try:
            if method is None:
                self._channel.signal()
            else:
                self._channel.send((method, arguments))
        except ConnectionError:
            raise self._death() from None

    def result(self, stop: Stop | None = None) -> Any:
        """Wait until every request is answered, and return the last answer."""
        answer = None
        while self._unanswered:
            while not self._channel.ready(0.1, self.spins):
                if stop is not None and stop.overdue:
                    raise Abandoned
                if self.process.poll() is not None:  # its children may keep the pipe open
                    raise self._death()
            try:
                answer = self._channel.receive()
            except (EOFError, ConnectionError):
                raise self._death() from None
            self._unanswered -= 1
            if isinstance(answer, PacelineError):
                raise answer
        return answer

    def dismiss(self) -> None:
        """Let it close its environments and exit."""
        self._channel.close()
        seconds = _SECONDS_IF_BUSY if self._unanswered else _SECONDS_TO_CLOSE
        self._deadline = time.monotonic() + seconds

    def reap(self) -> None:
        """End it, and whatever it started. Workers that were dismissed together share one wait."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, self._deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._lifeline.close()

    def _death(self) -> EnvError:
        self._deadline = time.monotonic() + _SECONDS_TO_CLOSE  # so that the status is its own
        self.reap()
        code = self.process.returncode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        return EnvError(f"The environment's process ended with {how}.")
