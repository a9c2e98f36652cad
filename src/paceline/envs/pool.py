"""Copies of a Gymnasium environment, shared out among worker processes and the trainer."""

import itertools
import mmap
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from paceline.core.errors import EnvError, UsageError
from paceline.core.machine import usable_cores
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs import recipes, worker
from paceline.envs.batch import HostBatch
from paceline.envs.board import STEPPING, TRUNCATED, Board
from paceline.envs.crashes import NOBODY, Faults
from paceline.envs.final_info import FinalInfo
from paceline.envs.global_random import BorrowedRandom
from paceline.envs.journal import Episode, JournaledCopies
from paceline.envs.makers import Maker
from paceline.envs.step_cost import choose_processes
from paceline.envs.worker_handle import Patience, Worker


class Pool(HostBatch):
    """A copy's seed depends on its row alone, so how rows are shared out never changes results."""

    def __init__(
        self,
        maker: Maker,
        count: int,
        workers: int | None,
        seed: int,
        timeout: float | None,
        seeds_globals: bool,
    ) -> None:
        if worker.is_worker:
            raise UsageError(
                "The environment's module starts a run when it is imported. "
                'Put that call under `if __name__ == "__main__":`.'
            )
        self.count, self._wanted, self._seed = count, workers, seed
        self._recipe = None if workers == 0 else recipes.pack(maker, required=workers is not None)
        self._takes_a_share = maker.is_safe or self._recipe is None
        self.needs_own_thread = self._takes_a_share and not maker.is_safe
        self._local, self._patience = JournaledCopies(maker), Patience(timeout)
        self._random = BorrowedRandom(seeds_globals and self.needs_own_thread)
        self._random.seed(seed)  # for what copies draw while they are made
        self._workers: list[Worker] = []
        self._memory = _nameless_file()

    def inspect(self) -> Any:
        """Make one copy and return its `Spec`; failing that, what was made here, or None."""
        if not self._takes_a_share:
            self._hire(1)
        return self._on_first_copy("inspect", self._seed)

    def start(self, spec: Spec) -> None:
        """Make the other copies."""
        self.spec = spec
        processes = self._processes()
        self._workers = [helper for helper in self._workers if not helper.loss]
        if self.count > 1 and (self._takes_a_share or self._workers):
            self._on_first_copy("close")  # made afresh, so that being timed leaves no trace
        self.workers = processes - self._takes_a_share
        self._hire(self.workers - len(self._workers))
        self.board = Board(spec, self.count, self._allocate)
        edges = [self.count * i // processes for i in range(processes + 1)]
        shares = [range(*pair) for pair in itertools.pairwise(edges)]
        self._own_rows = shares.pop(0) if self._takes_a_share else range(0)
        for number, (helper, rows) in enumerate(zip(self._workers, shares, strict=True), 1):
            # Only with a core to itself. The rest take turns with the trainer, by sleeping.
            helper.share(spec, self.count, rows, spins=number < usable_cores())
        self._local.attach(spec, self.board, self._own_rows)

    def reset(self, seeds: np.ndarray, once: bool, stop: Stop) -> Faults:
        self._once = once
        self._random.seed(int(seeds[0]))
        return self._gather(self._ask("reset", lambda rows: (seeds[rows].tolist(), once)), stop)

    def step(self, stop: Stop) -> Faults:
        if not self._workers:
            return self._local.step() or {}
        for helper in self._workers:
            helper.request()
        return self._gather(self._local.step() if self._takes_a_share else None, stop)

    def rebuild(self, rows: list[int], seeds: np.ndarray, stop: Stop) -> Faults:
        def chosen(share: range) -> dict[int, int]:
            return {row - share.start: int(seeds[row]) for row in rows if row in share}

        for number, helper in enumerate(self._workers):
            if helper.loss:
                self._workers[number] = heir = Worker(self._memory.fileno(), self._patience)
                heir.request("load", self._recipe, self._seed)
                heir.share(self.spec, self.count, helper.rows, helper.spins)
                heir.request("reset", seeds[helper.rows].tolist(), self._once)
            else:
                helper.request("rebuild", chosen(helper.rows))
        return self._gather(self._local.rebuild(chosen(self._own_rows)), stop)

    def rest(self, rows: list[int]) -> None:
        self.board.phases[rows] = TRUNCATED

    def take_final_info(self) -> list[FinalInfo]:
        return self._collect("take_final_info", if_lost=[])

    def episodes(self) -> list[Episode | None]:
        return self._collect("episodes", if_lost=[None])

    def replay(self, episodes: list[Episode | None], seeds: np.ndarray, stop: Stop) -> list[int]:
        self._random.seed(int(seeds[0]))
        lost = self._ask(
            "replay", lambda rows: (episodes[rows.start : rows.stop], seeds[rows].tolist())
        )
        return [*lost, *(row for helper in self._workers for row in helper.result(stop))]

    def close(self) -> None:
        with self._memory, ExitStack() as reaping:
            reaping.callback(self._random.give_back)
            for helper in self._workers:
                helper.dismiss()
                reaping.callback(helper.reap)
            self._local.close()

    def _ask(self, method: str, arguments_for: Callable[[range], tuple[Any, ...]]) -> Any:
        """Start a method in every worker, and return what it gives here."""
        for helper in self._workers:
            helper.request(method, *arguments_for(helper.rows))
        return getattr(self._local, method)(*arguments_for(self._own_rows))

    def _collect(self, method: str, if_lost: list[Any]) -> list[Any]:
        """Join the shares' lists in order. `if_lost` stands for each row of a lost worker."""
        found = self._ask(method, lambda rows: ())
        for helper in self._workers:
            try:
                found += helper.result()
            except EnvError:  # the next step reports it
                found += if_lost * len(helper.rows)
        return found

    def _gather(self, own: Faults | None, stop: Stop) -> Faults:
        faults = own or {}
        for helper in reversed(self._workers):  # sleepers first, which may need this core
            try:
                if theirs := helper.result(stop):
                    faults |= theirs
            except EnvError as error:
                stepping = (row for row in helper.rows if self.board.phases[row] == STEPPING)
                faults |= dict.fromkeys(helper.rows) | {next(stepping, NOBODY): error}
        return faults

    def _processes(self) -> int:
        if self._recipe is None or self.count == 1:
            return 1
        if self._wanted is not None:
            return min(self._wanted + self._takes_a_share, self.count)
        try:
            cost = self._on_first_copy("time_steps", self.spec, self._seed)
        except EnvError:  # if it does so again in training, it is dealt with there
            return min(self.count, usable_cores())
        return choose_processes(cost, self.count, usable_cores())

    def _on_first_copy(self, method: str, *arguments: Any) -> Any:
        if self._takes_a_share:
            return getattr(self._local, method)(*arguments)
        self._workers[0].request(method, *arguments)
        return self._workers[0].result()

    def _hire(self, count: int) -> None:
        for _ in range(count):
            self._workers.append(Worker(self._memory.fileno(), self._patience))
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
