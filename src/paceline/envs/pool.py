"""Copies of a Gymnasium environment, shared out among worker processes and the trainer."""

import itertools
import mmap
import os
import tempfile
from contextlib import ExitStack
from typing import Any

import numpy as np

from paceline.core.errors import UsageError
from paceline.core.machine import usable_cores
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs import recipes, worker
from paceline.envs.batch import HostBatch
from paceline.envs.board import Board
from paceline.envs.copies import Copies, StepCost
from paceline.envs.makers import Maker
from paceline.envs.worker_handle import Worker

# A process that is given less work than this in a step saves less than the hand-over costs.
_WORTH_A_PROCESS = 20e-6
_MOST_FOR_WAITING = 64


def choose_processes(cost: StepCost, count: int, cores: int) -> int:
    """How many processes should step `count` copies."""
    if cost.seconds > max(3 * cost.cpu_seconds, 2e-4):  # it mostly waits, so cores are no limit
        useful = min(cores * cost.seconds / max(cost.cpu_seconds, 1e-6), _MOST_FOR_WAITING)
        return min(count, max(cores, int(useful)))
    return max(1, min(count, cores, int(count * cost.seconds / _WORTH_A_PROCESS)))


class Pool(HostBatch):
    """A copy's seed depends on its row alone, so how rows are shared out never changes results."""

    def __init__(self, maker: Maker, count: int, workers: int | None, seed: int) -> None:
        if worker.is_worker:
            raise UsageError(
                "The environment's module starts a run when it is imported. "
                'Put that call under `if __name__ == "__main__":`.'
            )
        self.count, self._wanted, self._seed = count, workers, seed
        self._recipe = None if workers == 0 else recipes.pack(maker, required=workers is not None)
        self._takes_a_share = maker.is_safe or self._recipe is None
        self.needs_own_thread = self._takes_a_share and not maker.is_safe
        self._local = Copies(maker)
        self._workers: list[Worker] = []
        self._cleanup = ExitStack()
        self._memory = self._cleanup.enter_context(_nameless_file())

    def inspect(self) -> Any:
        """Make one copy and return its `Spec`; failing that, what was made here, or None."""
        if not self._takes_a_share:
            self._hire(1)
        return self._on_first_copy("inspect", self._seed)

    def start(self, spec: Spec) -> None:
        """Make the other copies."""
        self.spec = spec
        processes = self._processes()
        if self.count > 1:  # made afresh, so that whether it was timed leaves no trace
            self._on_first_copy("close")
        self.workers = processes - self._takes_a_share
        self._hire(self.workers - len(self._workers))
        self.board = Board(spec, self.count, self._allocate)

        edges = [self.count * i // processes for i in range(processes + 1)]
        shares = [range(*pair) for pair in itertools.pairwise(edges)]
        self._own_rows = shares.pop(0) if self._takes_a_share else range(0)
        self._shares = shares
        for number, (helper, rows) in enumerate(zip(self._workers, shares, strict=True), 1):
            # Only with a core to itself. The rest take turns with the trainer, by sleeping.
            helper.spins = number < usable_cores()
            helper.request("share", spec, self.count, rows, helper.spins)
        self._local.attach(spec, self.board, self._own_rows)

    def reset(self, seeds: np.ndarray, once: bool, stop: Stop) -> None:
        for helper, rows in zip(self._workers, self._shares, strict=True):
            helper.request("reset", seeds[rows].tolist(), once)
        self._local.reset(seeds[self._own_rows].tolist(), once)
        for helper in self._workers:
            helper.result(stop)

    def step(self, stop: Stop) -> None:
        for helper in self._workers:
            helper.request()
        if self._takes_a_share:
            self._local.step()
        for helper in reversed(self._workers):  # sleepers first, which may need this core
            helper.result(stop)

    def close(self) -> None:
        with self._cleanup:
            for helper in self._workers:
                helper.dismiss()
            self._local.close()

    def _processes(self) -> int:
        if self._recipe is None or self.count == 1:
            return 1
        if self._wanted is not None:
            return min(self._wanted + self._takes_a_share, self.count)
        cost = self._on_first_copy("time_steps", self.spec, self._seed)
        return choose_processes(cost, self.count, usable_cores())

    def _on_first_copy(self, method: str, *arguments: Any) -> Any:
        if self._takes_a_share:
            return getattr(self._local, method)(*arguments)
        self._workers[0].request(method, *arguments)
        return self._workers[0].result()

    def _hire(self, count: int) -> None:
        for _ in range(count):
            helper = Worker(self._memory.fileno())
            self._workers.append(helper)
            self._cleanup.callback(helper.reap)
        for helper in self._workers[len(self._workers) - count :]:
            helper.request("load", self._recipe, self._seed)

    def _allocate(self, size: int) -> mmap.mmap:
        self._memory.truncate(size)
        return mmap.mmap(self._memory.fileno(), size)


def _nameless_file() -> Any:
    """Memory to share that has no name, so that even SIGKILL leaves nothing behind."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("paceline-board"), "r+b")
    return tempfile.TemporaryFile()
