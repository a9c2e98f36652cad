"""A limit on time that also ends a call into the environment that never returns."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(BaseException):
    """Not an `Exception`, so that an environment's own `except` does not swallow it."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._began = seconds, time.monotonic()
        self._progressed = self._began

    def note_progress(self) -> None:
        self._progressed = time.monotonic()
        if self._progressed > self._began + self.seconds:
            raise OutOfTime

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._progressed

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """By an alarm, since the environment may need the main thread. Only that thread has one."""
        is_main = threading.current_thread() is threading.main_thread()
        if (
            not (is_main and hasattr(signal, "setitimer"))
            or signal.getitimer(signal.ITIMER_REAL)[0]
        ):
            yield
            return
        previous = signal.signal(signal.SIGALRM, _ring)
        try:
            signal.setitimer(signal.ITIMER_REAL, min(self.seconds, 1e6), 2)  # close() may hang too
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)


def _ring(*_: object) -> None:
    raise OutOfTime
