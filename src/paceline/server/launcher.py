"""Starting simulators, restarting those that crash, and stopping them."""

import os
import shlex
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from paceline.core.errors import EnvError, UsageError
from paceline.core.processes import Subprocess

RESTARTS = 5  # for each copy, in a row
_FORGIVEN_AFTER_SECONDS = 60
_SECONDS_TO_LEAVE = 2


@dataclass
class _Copy:
    number: int
    process: Subprocess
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
        for copy in [copy for copy in self._copies if not copy.process.is_alive]:
            self._copies.remove(copy)
            copy.process.reap()
            if copy.process.has_succeeded:
                continue
            how = copy.process.ending
            crashes = 1 + copy.crashes * (time.monotonic() - copy.started < _FORGIVEN_AFTER_SECONDS)
            if crashes > RESTARTS:
                raise EnvError(f"Simulator {copy.number} crashed {crashes} times, last with {how}.")
            self._log(f"Simulator {copy.number} ended with {how}. Starting it again.")
            self._copies.append(self._launch(copy.number, crashes))

    def stop(self, were_told: bool) -> None:
        """Those that were told that the run is over get a moment to leave by themselves."""
        processes = [copy.process for copy in self._copies]
        deadline = time.monotonic() + _SECONDS_TO_LEAVE * were_told
        for process in processes:
            process.wait(deadline)
        for process in processes:
            process.signal_group(signal.SIGTERM)
        deadline = time.monotonic() + _SECONDS_TO_LEAVE
        for process in processes:
            process.reap(deadline)

    def _launch(self, number: int, crashes: int = 0) -> _Copy:
        variables = os.environ | self._variables | {"PACELINE_COPY": str(number)}
        try:
            return _Copy(number, Subprocess(self._command, variables), time.monotonic(), crashes)
        except OSError as error:
            raise UsageError(f"Cannot launch {self._command[0]}: {error.strerror}.") from None
