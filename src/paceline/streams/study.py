"""Working through an intake's queue: at once, or in real time on a thread of its own."""

import threading
from collections.abc import Callable

import numpy as np

from paceline.core.stopwatch import Stopwatch
from paceline.core.types import Clock
from paceline.loops.feeds import MOST_METRICS
from paceline.streams.intake import Intake


class Study:
    def __init__(self, intake: Intake, clock: Callable[[], Clock], realtime: bool) -> None:
        self._intake, self._clock = intake, clock
        self._updates, self._sums = 0, np.zeros(MOST_METRICS)
        self._lock, self._wanted = threading.Lock(), threading.Event()
        self._closing = False
        self.busy = threading.Lock()  # held while an update owns the replay store
        self.failure: BaseException | None = None
        self.learning = Stopwatch()
        self._thread = None
        if realtime:
            self._thread = threading.Thread(target=self._run, name="paceline-learner", daemon=True)
            self._thread.start()

    def notify(self) -> None:
        """The queue has grown. Unless in real time, actions wait here until it is empty."""
        if self._thread is None:
            self._drain()
        else:
            self._wanted.set()

    def take_totals(self) -> tuple[int, dict[str, float]]:
        """The updates since the last call, and the sums of their metrics."""
        with self._lock:
            updates, sums = self._updates, self._sums.tolist()
            self._updates, self._sums[:] = 0, 0
        return updates, dict(zip(self._intake.metric_names, sums, strict=False))

    def close(self) -> None:
        self._closing = True
        if self._thread is not None:
            self._wanted.set()
            self._thread.join()

    def _run(self) -> None:
        while self._wanted.wait() and not self._closing:
            self._wanted.clear()
            self._drain()

    def _drain(self) -> None:
        intake = self._intake
        try:
            while intake.queue and not self._closing and self.failure is None:
                with self.busy, self.learning:
                    totals = intake.learn(intake.queue.popleft(), self._clock())
                if totals is not None:
                    with self._lock:
                        self._updates += int(totals.updates)
                        self._sums[: len(totals.metrics)] += np.asarray(totals.metrics)
        except Exception as error:
            self.failure = error
