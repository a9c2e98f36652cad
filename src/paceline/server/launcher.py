"""Starting simulators, restarting those that crash, and stopping them."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from paceline.core.errors import EnvError, UsageError

RESTARTS = 5  # for each copy, in a row
_FORGIVEN_AFTER_SECONDS = 60
_SECONDS_TO_LEAVE = 2


@dataclass
class _Copy:
    number: int
    process: subprocess.Popen[bytes]
    started: float
    crashes: int = 0


class Launcher:
    def __init__(self, command: str, variables: dict[str, str], log: Callable[[str], None]) -> None:
        if os.name != "posix":
            raise UsageError("--launch needs Linux or macOS.")
        try:
            self._command = shlex.split(command)
        except ValueError as error:
            raise UsageError(f"--launch cannot be read: {error}.") from None
        if not self._command:
            raise UsageError("--launch needs a command.")
        self._variables, self._log = variables, log
        self._copies: list[_Copy] = []

    @property
    def have_all_finished(self) -> bool:
        return not self._copies

    def start(self, copies: int) -> None:
        for number in range(copies):
            self._copies.append(self._launch(number))

    def tend(self) -> None:
        """One that exits with status 0 has finished. Any other is started again."""
        for copy in [copy for copy in self._copies if copy.process.poll() is not None]:
            self._copies.remove(copy)
            _signal_group(copy, signal.SIGKILL)
            if not (status := copy.process.returncode):
                continue
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            crashes = 1 + copy.crashes * (time.monotonic() - copy.started < _FORGIVEN_AFTER_SECONDS)
            if crashes > RESTARTS:
                raise EnvError(f"Simulator {copy.number} crashed {crashes} times, last with {how}.")
            self._log(f"Simulator {copy.number} ended with {how}. Starting it again.")
            self._copies.append(self._launch(copy.number, crashes))

    def stop(self, were_told: bool) -> None:
        """Those that were told that the run is over get a moment to leave by themselves."""
        if were_told:
            self._wait()
        for number in (signal.SIGTERM, signal.SIGKILL):
            for copy in self._copies:
                _signal_group(copy, number)
            self._wait()

    def _wait(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_LEAVE
        for copy in self._copies:
            with suppress(subprocess.TimeoutExpired):
                copy.process.wait(max(0, deadline - time.monotonic()))

    def _launch(self, number: int, crashes: int = 0) -> _Copy:
        try:
            process = subprocess.Popen(
                self._command,
                env=os.environ | self._variables | {"PACELINE_COPY": str(number)},
                stdin=subprocess.DEVNULL,
                stdout=2,  # what it prints must not get among the JSON lines
                start_new_session=True,  # Ctrl-C is for the server to handle
            )
        except OSError as error:
            raise UsageError(f"Cannot launch {self._command[0]}: {error.strerror}.") from None
        return _Copy(number, process, time.monotonic(), crashes)


def _signal_group(copy: _Copy, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(copy.process.pid, number)
