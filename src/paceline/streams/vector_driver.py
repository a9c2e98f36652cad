"""Streaming a `VectorEnv` that restarts a copy within the step that ends it.

Such a copy gives two rows while the others give one, so the copies cannot stay in lockstep.
"""

import time
from typing import Any

import numpy as np

from paceline.core import seeds
from paceline.core.stop import Abandoned, Stop
from paceline.core.stopwatch import Stopwatch
from paceline.envs.board import TERMINATED, Board
from paceline.envs.crashes import NOBODY, Crashes, Faults, faults_in
from paceline.envs.final_info import FinalInfo
from paceline.envs.supervisor import Supervisor
from paceline.envs.vector import Vector
from paceline.streams.actor import Arrivals
from paceline.streams.stream import Stream


class VectorDriver:
    is_exhausted = False

    def __init__(self, vector: Vector, seed: int, stop: Stop, crashes: Crashes) -> None:
        self._vector, self._seed, self._stop, self._crashes = vector, seed, stop, crashes
        self._supervisor = Supervisor(vector, crashes, stop)
        self._lanes: dict[int, int] = {}  # of the copies that are in an episode
        self._failure: BaseException | None = None
        self._final_info, self._stepping, self._learning = FinalInfo(), Stopwatch(), Stopwatch()

    def attach(self, stream: Stream) -> None:
        self._stream = stream

    def drive(self, seconds: float) -> None:
        stream, vector, stop = self._stream, self._vector, self._stop
        deadline = time.perf_counter() + seconds
        while not (stream.wants_pause or stop.requested) and time.perf_counter() < deadline:
            try:
                if self._lanes:
                    self._step_copies(stream)
                else:
                    self._begin(stream)
                chosen = self._send(stream, vector.board, np.arange(vector.count))
            except (Exception, Abandoned) as error:
                self._failure = error
                return
            for slot, values in zip(vector.board.actions, chosen, strict=True):
                slot[...] = values

    def raise_failure(self) -> None:
        if self._failure is not None and not isinstance(self._failure, Abandoned):
            raise self._failure

    def gauges(self) -> dict[str, Any]:
        """Acting counts as learning, as it does in lockstep."""
        self._final_info.merge(self._vector.take_final_info())
        return self._final_info.take_means() | {
            "environment_seconds": self._stepping.seconds,
            "learning_seconds": self._learning.seconds,
        }

    def _begin(self, stream: Stream) -> None:
        """A resumed run must not play its first episodes again."""
        occasion = [stream.steps] if stream.steps else []
        first = seeds.derive_seeds(
            self._seed, seeds.Stream.TRAINING_ENVS, self._vector.count, *occasion
        )
        self._supervisor.reset(first, once=False)

    def _step_copies(self, stream: Stream) -> None:
        vector = self._vector
        with self._stepping, self._stop.abandonable():
            faults = vector.step(self._stop)
        finals = vector.finals.step()
        ended = np.asarray(finals.last)
        faults = faults_in(vector.spec, finals, faults, among=ended)
        if faults := faults_in(vector.spec, vector.board.step(), faults):
            self._recover(stream, faults)
        elif ended.any():
            self._crashes.forgive()
            self._send(stream, vector.finals, np.flatnonzero(ended))

    def _recover(self, stream: Stream, faults: Faults) -> None:
        """The whole `VectorEnv` starts afresh."""
        self._crashes.steps, finals = stream.steps, self._vector.finals
        self._supervisor.rebuild(faults)
        guilty = [row for row, error in faults.items() if error and row != NOBODY]
        if guilty and self._crashes.reward is not None:
            for slots, first_rows in zip(finals.outputs, self._vector.board.outputs, strict=True):
                slots[...] = first_rows  # any finite observation will do where nothing follows
            finals.rewards[:], finals.phases[:] = self._crashes.reward, TERMINATED
            self._send(stream, finals, np.array(guilty))
        while self._lanes:
            stream.abandon(self._lanes.popitem()[1])

    def _send(self, stream: Stream, board: Board, copies: np.ndarray) -> list[np.ndarray]:
        step: Any = board.step()
        first, last = step.first[copies], step.last[copies]
        for copy in copies[first].tolist():
            self._lanes[copy] = stream.open()
        arrivals = Arrivals(
            [self._lanes[copy] for copy in copies.tolist()],
            [leaf[copies] for leaf in board.observations],
            step.reward[copies].tolist(),
            first.tolist(),
            last.tolist(),
            step.terminal[copies].tolist(),
            None if step.mask is None else step.mask[copies],
        )
        for copy in copies[last].tolist():
            del self._lanes[copy]
        compiled_before = stream.compile_seconds
        with self._learning:
            chosen = stream.step(arrivals, greedy=False)
        self._learning.seconds -= stream.compile_seconds - compiled_before
        return chosen
