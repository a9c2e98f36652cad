"""What runs in a worker process. It is started afresh, not forked, and never imports JAX."""

import mmap
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs import recipes
from paceline.envs.board import Board
from paceline.envs.channel import SPIN_SECONDS, Channel
from paceline.envs.crashes import Faults, as_env_error
from paceline.envs.global_random import RandomPerCopy
from paceline.envs.journal import JournaledCopies

is_worker = False
_SHORT_SPIN_SECONDS = 0.0001
_REQUESTS_REMEMBERED = 8


class WorkerCopies(JournaledCopies):
    spins = False

    def __init__(self, board_descriptor: int) -> None:
        super().__init__(lambda: None)
        self._board_descriptor = board_descriptor
        self._random = RandomPerCopy(lambda: self.current)

    def load(self, recipe: bytes, seed: int) -> None:
        self._make, self._seed = recipes.unpack(recipe), seed
        self._random.seed(0, [seed, 0])

    def inspect(self, seed: int) -> Spec | None:
        found = super().inspect(seed)
        if isinstance(found, Spec):
            return found
        getattr(found, "close", lambda: None)()
        return None

    def share(self, spec: Spec, count: int, rows: range, spins: bool) -> None:
        self.spins = spins
        board = Board(spec, count, lambda size: mmap.mmap(self._board_descriptor, size))
        for copy, row in enumerate(rows):  # for what a copy draws while it is made
            self._random.seed(copy, [self._seed, row])
        self.attach(spec, board, rows)

    def _begin(self, copy: int, seed: int | None) -> None:
        if seed is not None:
            self._random.seed(copy, [seed])
        super()._begin(copy, seed)

    def _generator_state(self, copy: int) -> Any:
        own, shared = super()._generator_state(copy), self._random.state(copy)
        return own if shared is None else [own, shared]

    def _set_generator_state(self, copy: int, state: Any) -> None:
        if isinstance(state, list):
            state, shared = state
            self._random.restore(copy, shared)
        if state is not None:
            super()._set_generator_state(copy, state)

    def _fault(self, copy: int, error: Exception) -> Faults:
        """As text: the trainer may be unable to import the error's class."""
        return dict.fromkeys(super()._fault(copy, error), as_env_error(error))


def main(incoming: int, outgoing: int, board_descriptor: int) -> None:
    global is_worker
    is_worker = True
    channel = Channel(incoming, outgoing)
    with closing(WorkerCopies(board_descriptor)) as copies, suppress(EOFError, ConnectionError):
        for _ in _requests(channel, copies):
            reply = _serve(copies, channel.receive())
            if reply is None:
                channel.signal()
            else:
                channel.send(reply)


def _requests(channel: Channel, copies: WorkerCopies) -> Iterator[None]:
    """Stays awake for long only where that has lately paid: an update can use this core."""
    since_it_paid = 0
    while True:
        spin = SPIN_SECONDS if since_it_paid < _REQUESTS_REMEMBERED else _SHORT_SPIN_SECONDS
        started = time.perf_counter()
        channel.ready(None, spin * copies.spins)
        has_paid = _SHORT_SPIN_SECONDS < time.perf_counter() - started < SPIN_SECONDS
        since_it_paid = 0 if has_paid else since_it_paid + 1
        yield


def _serve(copies: WorkerCopies, request: tuple[str, tuple[Any, ...]] | None) -> Any:
    try:
        return copies.step() if request is None else getattr(copies, request[0])(*request[1])
    except UsageError as error:
        return error
    except (Exception, SystemExit) as error:
        return as_env_error(error)
