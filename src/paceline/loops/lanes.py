"""Environments as compiled code sees them: B lanes that step together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core import checks
from paceline.core.errors import EnvError
from paceline.core.stop import Abandoned, Stop
from paceline.core.stopwatch import Stopwatch
from paceline.core.types import Action, PyTree, Spec, TimeStep
from paceline.envs.crashes import NOBODY, Crashes, Faults, faults_in
from paceline.storage.archive import Reader, Writer

# What a step tells the loop to do. After BROKEN, some lanes of the row are flawed.
GO_ON, PAUSE, BROKEN = 0, 1, 2


class Stepped(NamedTuple):
    state: PyTree
    step: TimeStep
    status: Array


class Lanes(ABC):
    def __init__(self, spec: Spec, count: int, stop: Stop, crashes: Crashes) -> None:
        self.spec, self.count, self.stop, self.crashes = spec, count, stop, crashes
        self.failure: BaseException | None = None  # what has ended them for good
        self._running = Stopwatch()

    @abstractmethod
    def reset(self, seeds: np.ndarray, once: bool = False) -> PyTree:
        """Called from Python. Returns what `begin` needs."""

    @abstractmethod
    def begin(self, reset: PyTree) -> tuple[PyTree, TimeStep]:
        """Traced: the environments' state and their first row."""

    @abstractmethod
    def step(self, state: PyTree, previous: TimeStep, action: Action) -> Stepped:
        """Traced: the next row."""

    @abstractmethod
    def save(self, archive: Writer, state: PyTree) -> None: ...

    @abstractmethod
    def restore(self, archive: Reader, state: PyTree) -> tuple[PyTree, list[int]]:
        """The state, and the lanes that could not be brought back. Their next row is a first."""

    def run[T](self, program: Callable[..., T], *arguments: Any) -> T:
        """Run a compiled program that steps these lanes, to its end."""
        with self._running:
            return jax.block_until_ready(program(*arguments))

    def gauges(self) -> dict[str, float]:
        """For a report. An environment that is compiled into the program has no time of its own."""
        return {"environment_and_learning_seconds": self._running.seconds}

    def raise_failure(self) -> None:
        if self.failure is not None and not isinstance(self.failure, Abandoned):
            raise self.failure

    def recover(self, step: TimeStep, steps: int, among: np.ndarray | None = None) -> np.ndarray:
        """After BROKEN, rebuild what has failed, or else set `failure`.

        Returns the lanes whose episodes end with the crash reward.
        """
        punished = np.zeros(self.count, bool)
        if self.failure is None:
            self.crashes.steps = steps
            try:
                rows = jax.tree.map(np.array, step)
                faults = faults_in(self.spec, rows, self._take_faults(), among)
                self._rebuild(faults)
            except (Exception, Abandoned) as error:
                self.failure = error
            else:
                guilty = [row for row, error in faults.items() if error and row != NOBODY]
                punished[guilty] = self.crashes.reward is not None
        return punished

    def _take_faults(self) -> Faults:
        """Those that cannot be read from the row."""
        return {}

    def _rebuild(self, faults: Faults) -> None:
        self.crashes.note(faults, self.count)

    def is_flawed(self, step: TimeStep) -> Array:
        """Traced: which lanes hold something that must not reach a network."""
        return jnp.stack(list(checks.flaws(self.spec, step, jnp).values())).any(axis=0)

    def raise_flaw(self, step: TimeStep) -> None:
        if flaw := checks.first_flaw(self.spec, jax.tree.map(np.array, step)):
            raise EnvError(f"The environment gave an unusable step: {flaw}.")
