"""A request to stop, which signals set instead of raising.

An exception thrown into a running XLA program would lose the state that was donated to it.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import FrameType

# How long a step or a compile that is under way may take to finish before it is abandoned.
GRACE_SECONDS = 2.0
COMPILER_THREAD = "paceline-compiler"  # which goes on after it is abandoned
_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGUSR1")


class Abandoned(BaseException):
    """Something was given up, because it outlasted a request to stop."""


class Stop:
    def __init__(self) -> None:
        self.requested = False
        self.signal: int | None = None
        self.may_abandon = False  # true while the main thread runs what may never return
        self._requested_at = 0.0
        self._events: SimpleQueue[int | None] = SimpleQueue()  # a signal, and None at the end

    def request(self) -> None:
        if not self.requested:
            self._requested_at = time.monotonic()
            self.requested = True

    @property
    def overdue(self) -> bool:
        return self.requested and time.monotonic() - self._requested_at > GRACE_SECONDS

    @property
    def interruption(self) -> BaseException:
        """What the signal would have done, for when there is nothing to return."""
        if self.signal == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(128 + (self.signal or 0))

    @contextmanager
    def abandonable(self) -> Iterator[None]:
        """For work that holds no training state. It may be left by `Abandoned`."""
        if self.overdue:
            raise Abandoned
        before, self.may_abandon = self.may_abandon, True
        try:
            yield
        finally:
            self.may_abandon = before

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Take over Ctrl-C, and the ending signals that the program does not handle or ignore."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        ending = [getattr(signal, name, signal.SIGTERM) for name in _ENDING_SIGNALS]
        numbers = [signal.SIGINT, *{n for n in ending if signal.getsignal(n) == signal.SIG_DFL}]
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        reminder = threading.Thread(target=self._remind, name="paceline-stop", daemon=True)
        reminder.start()
        try:
            yield
        except Abandoned:
            raise self.interruption from None
        finally:
            self._events.put(None)
            reminder.join()
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal = number
            self._events.put(number)
        self.request()
        if self.may_abandon and self.overdue:
            self.may_abandon = False
            raise Abandoned

    def _remind(self) -> None:
        """Once the grace is over, signal again: nothing else wakes a main thread that is stuck."""
        while self._events.get() is not None:
            while True:
                with suppress(Empty):
                    if self._events.get(timeout=0.1) is None:
                        return
                if self.may_abandon and self.overdue:
                    signal.pthread_kill(threading.main_thread().ident or 0, self.signal or 0)
