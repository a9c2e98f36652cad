"""Whether and how episodes end."""

import numpy as np

from paceline.checking.report import Report
from paceline.core.types import Spec, TimeStep

ENDLESS_AFTER = 30_000  # steps
_SURELY_ENDLESS = 10_000
# Episodes as short as a hand of cards end by their rules, and need no limit.
_SHORT = 20
_ADD_A_LIMIT = (
    "Return truncated=True after some number of steps, wrap it in gymnasium.wrappers.TimeLimit, "
    "or train with --max-episode-steps N."
)


class Endings:
    def __init__(self) -> None:
        self.age = np.zeros(1, int)  # of each lane's episode
        self.steps = 0
        self.lengths: list[int] = []
        self._ended = np.zeros(1, bool)
        self._was_truncated = False

    def add(self, row: TimeStep) -> None:
        self.age = np.where(self._ended, 0, self.age) + ~row.first
        self._ended = np.asarray(row.last)
        self.steps += int((~row.first).sum())
        self.lengths += self.age[row.last].tolist()
        self._was_truncated |= bool((row.last & ~row.terminal).any())

    def judge(self, spec: Spec, may_hide_limit: bool, report: Report) -> None:
        """`may_hide_limit` is for an environment whose time limit cannot be seen from outside."""
        if spec.episode_limit is not None or self._was_truncated:
            return
        lengths, age = self.lengths, int(self.age.max())
        if not lengths and age >= _SURELY_ENDLESS:
            report.error(
                "time-limit",
                f"No episode ended in {age:,} steps, and there is no time limit. Without an "
                "ending there is no return to report, and a copy that is stuck stays stuck.",
                _ADD_A_LIMIT,
            )
        elif not lengths:
            report.warn(
                "time-limit",
                f"No episode ended in the {age:,} steps that there was time for, and no time "
                "limit is stated.",
                f"Raise --time-limit to see more. If episodes never end: {_ADD_A_LIMIT}",
            )
        elif len(lengths) >= 3 and min(lengths) == max(lengths) >= _SHORT:
            report.warn(
                "time-limit",
                f"Every episode terminated after exactly {lengths[0]:,} steps, which looks like a "
                "time limit. Terminating tells the critic that nothing more could be earned.",
                "If the task could have gone on, return truncated=True instead. If it could not, "
                "put the time that is left in the observation.",
            )
        elif max(*lengths, age) > _SHORT and not may_hide_limit:
            report.warn(
                "time-limit",
                "No time limit is stated, and no episode was truncated. A policy that learns to "
                "avoid the end, or goes round in circles, would never finish an episode.",
                _ADD_A_LIMIT,
            )
