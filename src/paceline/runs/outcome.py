"""A run that has ended."""

from dataclasses import dataclass
from pathlib import Path

from paceline.policy.policy import Policy
from paceline.runs.ending import Ending


@dataclass(frozen=True)
class Run:
    """Its counts and its seconds include those from before a resume."""

    policy: Policy
    path: Path | str | None  # a string for a URL, and None if nothing was saved
    steps: int
    episodes: int
    updates: int
    seconds: float
    compile_seconds: float
    steps_per_second: float  # once compiled
    return_mean: float | None  # of the last 100 training episodes
    stopped_by: Ending
    signal: int | None
    crashes: int = 0  # of the environment
