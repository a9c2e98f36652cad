"""What a run needs from a loop, whichever kind it is."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import msgspec
import numpy as np

from paceline.core.stop import Stop
from paceline.core.types import Clock
from paceline.envs.crashes import Crashes
from paceline.learner.learner import Learner, LearnerState
from paceline.loops.tally import Episodes
from paceline.storage.archive import Reader, Writer

MOST = 2**30  # of anything in one chunk, so that 32 bits can count it


class Limits(NamedTuple):
    """A chunk ends at the first update that meets a limit. `rows` and `updates` only pace it."""

    rows: Any
    updates: Any = MOST
    steps: Any = MOST
    episodes: Any = MOST
    recent_return: Any = np.inf


class Chunk(NamedTuple):
    """What happened between two pauses."""

    rows: int
    updates: int
    episodes: Episodes
    metric_sums: dict[str, float]
    at_update: bool
    solved: bool


class Counts(msgspec.Struct):
    steps: int
    episodes: int
    updates: int
    crashes: int


class Loop(ABC):
    learner: Learner
    stop: Stop
    crashes: Crashes
    compile_seconds: float
    is_repeatable = False  # whether a seed settles its results
    steps = 0
    episodes = 0
    updates = 0
    is_exhausted = False  # whether no more experience can come

    @property
    @abstractmethod
    def learned(self) -> LearnerState | None:
        """None if XLA itself failed in a chunk, which takes the donated state with it."""

    @property
    @abstractmethod
    def clock(self) -> Clock: ...

    @property
    def all_steps(self) -> int:
        """With those that are only played, which are news for a report too."""
        return self.steps

    @abstractmethod
    def advance(self, limits: Limits) -> Chunk: ...

    @abstractmethod
    def raise_failure(self) -> None:
        """Raise if something went wrong in the last chunk."""

    @abstractmethod
    def start_from(self, state: LearnerState) -> None:
        """Before the first chunk, take this in place of the state that it was made with."""

    def save(self, archive: Writer) -> None:
        archive.record(
            "counts", Counts(self.steps, self.episodes, self.updates, self.crashes.total)
        )
        self._save(archive)

    def restore(self, archive: Reader) -> int:
        """Returns how many episodes under way could not be brought back, and are cut off."""
        counts = archive.record("counts", Counts)
        self.steps, self.episodes, self.updates = counts.steps, counts.episodes, counts.updates
        self.crashes.steps, self.crashes.total = counts.steps, counts.crashes
        self.crashes.has_ended_an_episode = counts.episodes > 0
        return self._restore(archive)

    @abstractmethod
    def _save(self, archive: Writer) -> None: ...

    @abstractmethod
    def _restore(self, archive: Reader) -> int: ...

    def gauges(self) -> dict[str, Any]:
        """Figures of its own for a report."""
        return {}
