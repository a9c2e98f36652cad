"""Keeping count of an environment's failures, and deciding when it has failed for good."""

import traceback
from collections.abc import Callable

import numpy as np

from paceline.core import checks
from paceline.core.errors import EnvError
from paceline.core.types import Spec, TimeStep

# By the row of each copy that is lost: what it did, or None if it only shared a process with that.
type Faults = dict[int, Exception | None]
NOBODY = -1  # the row of a fault that cannot be laid on one copy

BUDGET = 5
# A copy that has made about this many steps since its last failure has not failed in a row.
_STEPS_TO_RECOVER = 10
_STEPS_IF_UNPROVEN = 1000  # until an episode has ended, as the fault may lie in every ending
_MOST_SHOWN = 5


class Crashes:
    def __init__(
        self,
        budget: int = BUDGET,
        reward: float | None = None,
        say: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.budget, self.reward, self._say = budget, reward, say
        self.total = 0
        self.steps = 0  # that all copies have made, as whoever steps them last said
        self.has_ended_an_episode = False
        self.latest: Exception | None = None
        self._streaks: dict[int, tuple[int, int]] = {}  # for each row: failures, and when
        self._shown: set[str] = set()

    def forgive(self) -> None:
        """An episode has run to its end, so the next failure is the first in a row."""
        self._streaks.clear()
        self.has_ended_an_episode = True

    def note(self, faults: Faults, copies: int) -> None:
        """Raises the fault itself if the environment is not to be rebuilt."""
        is_proven = self.has_ended_an_episode or self.reward is not None
        calm = copies * (_STEPS_TO_RECOVER if is_proven else _STEPS_IF_UNPROVEN)
        for row, error in faults.items():
            if error is None:
                continue
            self.total, self.latest = self.total + 1, error
            streak, when = self._streaks.get(row, (0, 0))
            streak = 1 + streak * (self.steps - when < calm)
            self._streaks[row] = streak, self.steps
            if not self.steps or streak > self.budget:
                if self.steps and self.budget:
                    self._say(f"The environment failed {streak} times in a row, past max_crashes.")
                raise error
            self._show(error)

    def _show(self, error: Exception) -> None:
        text = str(error if isinstance(error, EnvError) else as_env_error(error))
        if text not in self._shown and len(self._shown) < _MOST_SHOWN:
            self._shown.add(text)
            self._say(f"{text}\nIt starts afresh, and further such crashes are only counted.")


def as_env_error(error: BaseException) -> EnvError:
    lines = "".join(traceback.format_exception(error)).rstrip()
    return EnvError(f"The environment raised an error:\n\n{lines}")


def faults_in(spec: Spec, step: TimeStep, known: Faults, among: np.ndarray | None = None) -> Faults:
    """`known`, and the other rows that are not finite. Any other flaw is a bug, and is raised."""
    faults = dict(known)
    for flaw, lanes in checks.flaws(spec, step, np).items():
        for row in np.flatnonzero(lanes if among is None else lanes & among).tolist():
            if row not in faults:
                faults[row] = error = EnvError(f"The environment gave an unusable step: {flaw}.")
                if not flaw.endswith(checks.NOT_FINITE):
                    raise error
    return faults
