"""The trainer's side of one worker process."""

import os
import time
from contextlib import closing
from typing import Any

from paceline.core.errors import EnvError, UsageError
from paceline.core.processes import Subprocess
from paceline.core.stop import Abandoned, Stop
from paceline.core.types import Spec
from paceline.envs.channel import SPIN_SECONDS, Channel

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_TO_CLOSE = 2
_SECONDS_IF_BUSY = 0.5
_POLL_SECONDS = 0.1
_SECONDS_FOR_A_STEP = 30
_SECONDS_TO_START = 300
_TIMES_THE_SLOWEST = 20


class Patience:
    """How long to wait for a worker before it counts as hung."""

    def __init__(self, step_timeout: float | None) -> None:
        self._given = step_timeout
        self.slowest = 0.0  # of all answers so far
        self.has_stepped = False

    def seconds(self, copies: int, is_step: bool) -> float:
        learned = max(_SECONDS_FOR_A_STEP, _TIMES_THE_SLOWEST * self.slowest)
        seconds = learned if self._given is None else self._given * copies
        is_routine = is_step and (self.has_stepped or self._given is not None)
        return seconds if is_routine else max(seconds, _SECONDS_TO_START)


class Worker:
    def __init__(self, board_descriptor: int, patience: Patience) -> None:
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._channel = Channel(our_input, our_output)
        with closing(Channel(their_input, their_output)):
            descriptors = (their_input, their_output, board_descriptor)
            self._process = Subprocess.calling("paceline.envs.worker", descriptors, _ONE_THREAD)
        self._unanswered, self._is_step, self._deadline = 0, False, 0.0
        self._patience = patience
        self.rows = range(1)
        self.spins = False  # whether it and the trainer stay awake while they wait for each other
        self.loss: EnvError | None = None  # why it is gone, if it is

    def share(self, spec: Spec, count: int, rows: range, spins: bool) -> None:
        self.rows, self.spins = rows, spins
        self.request("share", spec, count, rows, spins)

    def request(self, method: str | None = None, *arguments: Any) -> None:
        """Start a method of the worker's copies; without one, a step."""
        self._unanswered += 1
        self._is_step = method is None or method == "time_steps"
        if self.loss:
            return
        try:
            if method is None:
                self._channel.signal()
            else:
                self._channel.send((method, arguments))
        except ConnectionError:
            self._bury()

    def result(self, stop: Stop | None = None) -> Any:
        """Wait until every request is answered, and return the last answer.

        After an `EnvError` the worker is gone.
        """
        answer = None
        while self._unanswered and not self.loss:
            answer = self._next_answer(stop)
            self._unanswered -= 1
            if isinstance(answer, UsageError):
                raise answer
            if isinstance(answer, EnvError):
                self._lose(answer)
        if self.loss:
            raise self.loss.with_traceback(None)
        self._patience.has_stepped |= self._is_step
        return answer

    def dismiss(self) -> None:
        """Let it close its environments and exit."""
        self._channel.close()
        seconds = _SECONDS_IF_BUSY if self._unanswered else _SECONDS_TO_CLOSE
        self._deadline = time.monotonic() + seconds

    def reap(self) -> None:
        """End it, and whatever it started. Workers that were dismissed together share one wait."""
        self._process.reap(self._deadline)

    def _next_answer(self, stop: Stop | None) -> Any:
        waited = 0.0  # counted in polls, since a clock runs on while a job is suspended
        while not self._channel.ready(_POLL_SECONDS, SPIN_SECONDS * self.spins):
            waited += _POLL_SECONDS
            if stop is not None and stop.overdue:
                raise Abandoned
            if not self._process.is_alive:  # its children may keep the pipe open
                return self._bury()
            if waited > self._patience.seconds(len(self.rows), self._is_step):
                return EnvError(
                    f"The environment hung: it gave no answer for {waited:.0f} s. "
                    "If it is only slow, raise step_timeout."
                )
        if waited > self._patience.slowest:
            self._patience.slowest = waited
        try:
            return self._channel.receive()
        except EOFError, ConnectionError:
            return self._bury()

    def _lose(self, error: EnvError) -> None:
        self.dismiss()
        self.reap()
        self.loss = error

    def _bury(self) -> None:
        self._unanswered = 0  # so that it has time to end with a status of its own
        self.dismiss()
        self.reap()
        self.loss = EnvError(f"The environment's process ended with {self._process.ending}.")
