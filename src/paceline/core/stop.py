"""A request to stop, which signals set instead of raising.

An exception thrown into a running XLA program would lose the state that was donated to it.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# How long a step that is under way may take to finish before it is abandoned.
GRACE_SECONDS = 1.0


class Abandoned(BaseException):
    """An environment's step was given up, because it outlasted a request to stop."""


class Stop:
    def __init__(self) -> None:
        self.requested = False
        self.signal: int | None = None
        self.in_environment = False  # true while the main thread runs a user's step
        self._requested_at = 0.0

    def request(self) -> None:
        if not self.requested:
            self._requested_at = time.monotonic()
            self.requested = True

    @property
    def overdue(self) -> bool:
        return self.requested and time.monotonic() - self._requested_at > GRACE_SECONDS

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Take over Ctrl-C, and the ending signals that the program does not handle or ignore."""
        numbers = []
        if threading.current_thread() is threading.main_thread():
            ending = [getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGHUP")]
            numbers = [signal.SIGINT, *{n for n in ending if signal.getsignal(n) == signal.SIG_DFL}]
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.signal = self.signal or number
        self.request()
        if self.in_environment:  # no XLA frame is on this stack, and the step may never return
            self.in_environment = False
            raise Abandoned
