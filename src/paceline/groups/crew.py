"""Processes that share out the cores, and take tasks as they come free."""

import math
import os
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from paceline.core.errors import UsageError
from paceline.core.machine import usable_cores
from paceline.core.stop import Stop
from paceline.envs import worker
from paceline.groups import child
from paceline.groups.child import Failed, Finished, News, Task
from paceline.groups.child_handle import Child

_POLL_SECONDS = 0.1


class Assignment(NamedTuple):
    """A task for a child, and what the parent does with what comes back."""

    task: Task
    on_news: Callable[[Any], bool]  # returns whether the task is to go on
    on_result: Callable[[Any], None]
    on_error: Callable[[str], None]


class Crew:
    """A signal or the time limit interrupts the tasks under way, and no other begins."""

    def __init__(
        self, most: int, threads: int | None, stop: Stop, time_limit: float | None
    ) -> None:
        if child.is_child or worker.is_worker:
            raise UsageError(
                "A module starts training when it is imported. "
                'Put that call under `if __name__ == "__main__":`.'
            )
        count = usable_cores()
        cores = sorted(
            os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(count)
        )
        self.size = max(1, min(most, count // (threads or 1)))
        self.is_interrupted = False
        self._free_cores = [cores[first :: self.size] for first in range(self.size)]
        self._stop, self._deadline = stop, time.monotonic() + (time_limit or math.inf)
        self._idle: list[Child] = []
        self._busy: dict[Child, Assignment] = {}
        self._refusals: list[tuple[Assignment, str]] = []
        self._has_begun = False

    def run(self, assignments: Iterable[Assignment]) -> None:
        """Each is drawn only once a process is free, so it may depend on earlier results."""
        waiting = iter(assignments)
        while True:
            is_over = self._stop.requested or time.monotonic() > self._deadline
            if is_over and not self.is_interrupted:
                self._interrupt()
            while self._has_room() and not is_over:
                if (assignment := next(waiting, None)) is None:
                    break
                process = self._free_process()
                self._busy[process] = assignment
                process.begin(assignment.task)
            if not self._busy:
                break
            self._listen()
        if self._refusals:
            raise UsageError(self._refusals[0][1])

    def close(self) -> None:
        """Tasks that an error in the parent has left under way get to save first."""
        for process, assignment in self._busy.items():
            process.interrupt()
            self._busy[process] = Assignment(assignment.task, lambda _: False, _ignore, _ignore)
        self._has_begun, self._refusals = True, []
        while self._busy:
            self._listen()
        for process in self._idle:
            process.dismiss()
        for process in self._idle:
            process.close()

    def _has_room(self) -> bool:
        """Some mistakes only show once the environment is open, as refusals of the first tasks.

        If all of those refuse, the mistake is the command's. One refusal may be that task's own,
        such as for a damaged folder, so at least two tasks get their chance.
        """
        tried = len(self._busy) + len(self._refusals)
        return len(self._busy) < self.size and tried < max(self.size, 2)

    def _interrupt(self) -> None:
        self.is_interrupted = True
        for process in self._busy:
            process.interrupt()

    def _free_process(self) -> Child:
        if not self._idle:
            return Child(self._free_cores.pop(0))
        if (process := self._idle.pop()).is_alive:
            return process
        process.close()
        return Child(process.cores)

    def _listen(self) -> None:
        wait([process.connection for process in self._busy], _POLL_SECONDS)
        for process, assignment in list(self._busy.items()):
            message = process.receive()
            if isinstance(message, News):
                goes_on = False
                try:
                    self._note_a_beginning()
                    goes_on = assignment.on_news(message.content)
                finally:
                    process.answer(goes_on)
            elif message is not None:
                del self._busy[process]
                self._idle.append(process)
                self._settle(assignment, message)

    def _settle(self, assignment: Assignment, message: Finished | Failed) -> None:
        if isinstance(message, Finished):
            self._note_a_beginning()
            assignment.on_result(message.result)
        elif message.is_bad_usage and not self._has_begun:
            self._refusals.append((assignment, message.error))
        elif not (message.has_died and (self.is_interrupted or self._stop.requested)):
            self._note_a_beginning()
            assignment.on_error(message.error)

    def _note_a_beginning(self) -> None:
        self._has_begun = True
        while self._refusals:
            assignment, error = self._refusals.pop()
            assignment.on_error(error)


def _ignore(_: Any) -> None:
    pass
