"""When a run ends, and why."""

import math
import signal
import time
from dataclasses import dataclass
from typing import Literal

from paceline.core.stop import Stop
from paceline.runs.config import ENDLESS, RunSettings

type Ending = Literal[
    "steps", "episodes", "stop_at", "time_limit", "callback", "signal", "simulators"
]

REASONS: dict[Ending, str] = {
    "steps": "Finished",
    "episodes": "Played all episodes",
    "stop_at": "Reached the return",
    "time_limit": "Ran out of time",
    "callback": "Stopped by the callback",
    "signal": "Interrupted",
    "simulators": "The simulators finished",
}
CUT_SHORT: tuple[Ending, ...] = ("signal", "time_limit")  # a resume is expected


def exit_if_told_to(number: int | None) -> None:
    """Once all is saved, do as a signal asked. Ctrl-C only asks for the result so far."""
    if number is not None and number != signal.SIGINT:
        raise SystemExit(128 + number)


@dataclass(frozen=True)
class Finish:
    """The limits of one invocation."""

    settings: RunSettings
    stop: Stop
    started: float
    is_open_ended: bool = False

    @property
    def last_step(self) -> int:
        return ENDLESS if self.is_open_ended else self.settings.steps

    def reached(
        self,
        steps: int = 0,
        episodes: int = 0,
        solved_at: float | None = None,
        is_exhausted: bool = False,
    ) -> Ending | None:
        settings = self.settings
        if self.stop.requested:
            return "signal"
        if settings.stop_at is not None and solved_at is not None and solved_at >= settings.stop_at:
            return "stop_at"
        if steps >= self.last_step:
            return "steps"
        if episodes >= (settings.episodes or math.inf):
            return "episodes"
        if time.perf_counter() - self.started >= (settings.time_limit or math.inf):
            return "time_limit"
        return "simulators" if is_exhausted else None
