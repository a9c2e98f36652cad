"""Environments outside JAX, stepped from inside the loop by a callback.

The program runs on a thread of its own. That leaves the calling thread free to notice signals, and
to step environments that need the thread that made them.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import perf_counter
from typing import Any

import jax.numpy as jnp
import numpy as np

from paceline.core import actions
from paceline.core.stop import Stop
from paceline.core.types import Action, PyTree, TimeStep
from paceline.envs.batch import HostBatch
from paceline.envs.board import RUNNING
from paceline.envs.crashes import NOBODY, Crashes, Faults
from paceline.envs.final_info import FinalInfo
from paceline.envs.journal import Episode
from paceline.envs.supervisor import Supervisor
from paceline.loops.lanes import BROKEN, GO_ON, PAUSE, Lanes, Stepped
from paceline.runtime.callback import exchange
from paceline.storage.archive import Reader, Writer

_FINAL_INFO = "final_info"  # the record of what has not been reported yet


class HostLanes(Lanes):
    def __init__(self, batch: HostBatch, stop: Stop, crashes: Crashes) -> None:
        super().__init__(batch.spec, batch.count, stop, crashes)
        self._batch, self._board = batch, batch.board
        self._supervisor = Supervisor(batch, crashes, stop)
        self._faults: Faults = {}
        self._final_info, self._stepping_seconds = FinalInfo(), 0.0
        # To the calling thread: True to step, False once the program has ended.
        self._requests: SimpleQueue[bool] = SimpleQueue()
        self._replies: SimpleQueue[None] = SimpleQueue()

    def reset(self, seeds: np.ndarray, once: bool = False) -> PyTree:
        self._supervisor.reset(seeds, once)
        # Copies: JAX would use a large array in place, and the board is about to change.
        return [array.copy() for array in self._board.outputs]

    def begin(self, reset: PyTree) -> tuple[PyTree, TimeStep]:
        return None, self._read(reset).step

    def step(self, state: PyTree, previous: TimeStep, action: Action) -> Stepped:
        values = actions.to_env(self.spec.action_space, action, jnp)
        step = self._ask_caller if self._batch.needs_own_thread else self._step
        parcels = exchange(step, values, self._board.actions, self._board.parcels)
        return self._read(self._board.unpack(parcels))

    def run[T](self, program: Callable[..., T], *arguments: Any) -> T:
        outcome: list[Any] = []

        def execute() -> None:
            try:
                outcome.append(Lanes.run(self, program, *arguments))
            except BaseException as error:
                outcome.append(error)
            self._requests.put(False)

        threading.Thread(target=execute, name="paceline-loop", daemon=True).start()
        while self._requests.get():
            self._step(interruptible=True)
            self._replies.put(None)
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        return outcome[0]

    def gauges(self) -> dict[str, float]:
        return self._gather_final_info().take_means() | {
            "environment_seconds": self._stepping_seconds,
            "learning_seconds": self._running.seconds - self._stepping_seconds,
        }

    def save(self, archive: Writer, state: PyTree) -> None:
        archive.record(_FINAL_INFO, self._gather_final_info())
        archive.record("episodes", [None] * self.count if self.failure else self._batch.episodes())

    def restore(self, archive: Reader, state: PyTree) -> tuple[PyTree, list[int]]:
        episodes = archive.record("episodes", list[Episode | None])
        with self.stop.abandonable():
            lost = self._batch.replay(episodes, self._supervisor.fresh_seeds(), self.stop)
            self._batch.take_final_info()  # a replayed ending has been counted already
        self._batch.rest(lost)
        if archive.has(_FINAL_INFO):
            self._final_info = archive.record(_FINAL_INFO, FinalInfo)
        return None, lost

    def _gather_final_info(self) -> FinalInfo:
        if not self.failure:  # or a worker may be stuck
            self._final_info.merge(self._batch.take_final_info())
        return self._final_info

    def _take_faults(self) -> Faults:
        faults, self._faults = self._faults, {}
        return faults

    def _rebuild(self, faults: Faults) -> None:
        self._supervisor.rebuild(faults)
        self._batch.rest(sorted(faults.keys() - {NOBODY}))

    def _ask_caller(self) -> None:
        self._requests.put(True)
        self._replies.get()

    def _step(self, interruptible: bool = False) -> None:
        board, stop = self._board, self.stop
        started = perf_counter()  # a Stopwatch would cost several times as much
        try:
            stop.may_abandon = interruptible
            faults = self._batch.step(stop)
            stop.may_abandon = False
            self._stepping_seconds += perf_counter() - started
            if not faults:
                board.status[0] = PAUSE if stop.requested else GO_ON
                return
            self._faults, lost = faults, list(faults.keys() - {NOBODY})
        except BaseException as error:
            stop.may_abandon = False
            self._stepping_seconds += perf_counter() - started
            self.failure, lost = error, list(range(self.count))
        # The loop takes these rows for flawed, as it does any that are not finite.
        board.rewards[lost], board.phases[lost], board.status[0] = np.nan, RUNNING, BROKEN

    def _read(self, outputs: list[Any]) -> Stepped:
        return Stepped(None, self._board.step(outputs), outputs[0][2, 0].astype(jnp.int32))
