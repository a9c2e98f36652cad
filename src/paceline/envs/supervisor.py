"""Bringing the copies of an environment outside JAX back after they fail."""

import time

import numpy as np

from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Stop
from paceline.envs.batch import HostBatch
from paceline.envs.crashes import NOBODY, Crashes, Faults, faults_in

_FIRST_WAIT_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 10.0


class Supervisor:
    def __init__(self, batch: HostBatch, crashes: Crashes, stop: Stop) -> None:
        self._batch, self._crashes, self._stop = batch, crashes, stop
        self._seed = 0

    def reset(self, seeds: np.ndarray, once: bool) -> None:
        self._seed = int(seeds[0])
        with self._stop.abandonable():
            faults = self._batch.reset(seeds, once, self._stop)
        self.rebuild(faults_in(self._batch.spec, self._batch.board.step(), faults))

    def rebuild(self, faults: Faults) -> None:
        """Count the faults, and leave their copies on the first row of an episode."""
        batch, wait = self._batch, 0.0
        while faults:
            self._crashes.note(faults, batch.count)
            with self._stop.abandonable():
                time.sleep(wait)  # a port or a licence may take a moment to come free
                rows = sorted(faults.keys() - {NOBODY})
                faults = batch.rebuild(rows, self.fresh_seeds(), self._stop)
            faults = faults_in(batch.spec, batch.board.step(), faults)
            wait = min(2 * wait or _FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)

    def fresh_seeds(self) -> np.ndarray:
        """The first seeds would play the same episodes again, and perhaps the same crash."""
        occasion = (self._crashes.steps, self._crashes.total)
        return derive_seeds(self._seed, Stream.RESTARTS, self._batch.count, *occasion)
