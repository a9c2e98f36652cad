"""Streaming a `VectorEnv` that restarts a copy within the step that ends it.

Such a copy gives two rows while the others give one, so the copies cannot stay in lockstep.
"""

import time
from typing import Any

import numpy as np

from paceline.core import checks, spaces
from paceline.core.errors import EnvError
from paceline.core.stop import Abandoned, Stop
from paceline.core.types import TimeStep
from paceline.envs.board import FIRST, TERMINATED, TRUNCATED, Board
from paceline.envs.vector import Vector
from paceline.streams.actor import Arrivals
from paceline.streams.stream import Stream


class VectorDriver:
    is_exhausted = False

    def __init__(self, vector: Vector, seeds: np.ndarray, stop: Stop) -> None:
        self._vector, self._stop = vector, stop
        self._lanes = np.zeros(vector.count, int)
        self._failure: BaseException | None = None
        self._has_acted = False
        vector.reset(seeds, False, stop)

    def drive(self, stream: Stream, seconds: float) -> None:
        vector, stop, deadline = self._vector, self._stop, time.perf_counter() + seconds
        while not (stream.wants_pause or stop.requested) and time.perf_counter() < deadline:
            try:
                if self._has_acted:
                    self._step_copies(stream)
                chosen = self._send(stream, vector.board, np.arange(vector.count))
            except (Exception, Abandoned) as error:
                self._failure = error
                return
            for slot, values in zip(vector.board.actions, chosen, strict=True):
                slot[...] = values
            self._has_acted = True

    def raise_failure(self) -> None:
        if self._failure is not None and not isinstance(self._failure, Abandoned):
            raise self._failure

    def gauges(self) -> dict[str, Any]:
        return {}

    def _step_copies(self, stream: Stream) -> None:
        self._stop.in_environment = True
        try:
            self._vector.step(self._stop)
        finally:
            self._stop.in_environment = False
        if (ended := np.flatnonzero(self._vector.finals.phases >= TRUNCATED)).size:
            self._send(stream, self._vector.finals, ended)

    def _send(self, stream: Stream, board: Board, copies: np.ndarray) -> list[np.ndarray]:
        phases, observations = board.phases[copies], [leaf[copies] for leaf in board.observations]
        masks = None if board.masks is None else board.masks[copies]
        flags = (phases == FIRST, phases >= TRUNCATED, phases == TERMINATED)
        row = (board.rewards[copies], *flags, masks)
        nested = spaces.assemble(stream.spec.observation_space, observations)
        if flaw := checks.first_flaw(stream.spec, TimeStep._make((nested, *row))):
            raise EnvError(f"The environment gave an unusable step: {flaw}.")
        for copy in copies[flags[0]]:
            self._lanes[copy] = stream.open()
        lists = [column.tolist() for column in row[:-1]]
        arrivals = Arrivals._make((self._lanes[copies].tolist(), observations, *lists, masks))
        return stream.step(arrivals, greedy=False)
