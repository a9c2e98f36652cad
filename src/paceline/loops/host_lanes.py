"""Environments outside JAX, stepped from inside the loop by a callback.

The program runs on a thread of its own. That leaves the calling thread free to notice signals, and
to step environments that need the thread that made them.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from paceline.core import actions, spaces
from paceline.core.stop import Abandoned, Stop
from paceline.core.types import Action, PyTree, TimeStep
from paceline.envs.batch import HostBatch
from paceline.envs.board import FIRST, RUNNING, TERMINATED, TRUNCATED
from paceline.loops.callback import exchange
from paceline.loops.lanes import BROKEN, GO_ON, PAUSE, Lanes, Stepped

T = TypeVar("T")


class HostLanes(Lanes):
    def __init__(self, batch: HostBatch, stop: Stop) -> None:
        super().__init__(batch.spec, batch.count, stop)
        self._batch, self._board = batch, batch.board
        self._failure: BaseException | None = None
        # To the calling thread: True to step, False once the program has ended.
        self._requests: SimpleQueue[bool] = SimpleQueue()
        self._replies: SimpleQueue[None] = SimpleQueue()

    def reset(self, seeds: np.ndarray, once: bool = False) -> PyTree:
        self._batch.reset(seeds, once, self.stop)
        # Copies: JAX would use a large array in place, and the board is about to change.
        return [array.copy() for array in self._board.outputs]

    def begin(self, reset: PyTree) -> tuple[PyTree, TimeStep]:
        return None, self._read(reset).step

    def step(self, state: PyTree, previous: TimeStep, action: Action) -> Stepped:
        values = actions.to_env(self.spec.action_space, action, jnp)
        step = self._ask_caller if self._batch.needs_own_thread else self._step
        return self._read(exchange(step, values, self._board.actions, self._board.outputs))

    def run(self, program: Callable[..., T], *arguments: Any) -> T:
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

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None and not isinstance(failure, Abandoned):
            raise failure

    def _ask_caller(self) -> None:
        self._requests.put(True)
        self._replies.get()

    def _step(self, interruptible: bool = False) -> None:
        board, stop = self._board, self.stop
        try:
            stop.in_environment = interruptible
            self._batch.step(stop)
            stop.in_environment = False
            board.status[0] = PAUSE if stop.requested else GO_ON
        except BaseException as error:
            stop.in_environment = False
            self._failure = error
            board.rewards[:], board.phases[:], board.status[0] = 0, RUNNING, BROKEN

    def _read(self, outputs: list[Any]) -> Stepped:
        (reward, phase, status), *rest = outputs
        mask = rest.pop() if self.spec.mask_source else None
        observation = spaces.assemble(self.spec.observation_space, rest)
        flags = (phase == FIRST, phase >= TRUNCATED, phase == TERMINATED)
        return Stepped(
            None, TimeStep(observation, reward, *flags, mask), status[0].astype(jnp.int32)
        )
