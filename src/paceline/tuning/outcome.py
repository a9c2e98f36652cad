"""What a study has found, and the file that keeps it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from paceline.core.errors import UsageError, without_password
from paceline.core.statistics import bootstrap_interval, interquartile_mean
from paceline.storage.location import Location

TRIALS, BEST = "trials.json", "best.toml"
START = 0  # the number of the trial that changes nothing
_FORMAT = 1


class Trial(msgspec.Struct):
    number: int
    settings: dict[str, Any]  # its changes to the start
    point: dict[str, Any]  # the same, as Optuna holds them
    state: Literal["complete", "pruned", "failed"] = "complete"
    scores: list[float] = []  # of its seeds
    progress: dict[int, float] = {}  # what the pruner was told, by stage
    error: str | None = None
    retests: dict[int, float] = {}  # scores by seed, on seeds that had no part in the search

    @property
    def score(self) -> float | None:
        return interquartile_mean(self.scores) if self.state == "complete" else None

    def as_data(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("state", "score", "scores", "settings")}
        return {"trial": self.number, **shown, "error": self.error}


class Record(msgspec.Struct):
    """Only trials that have ended. The file is replaced whole, so a kill cannot tear it."""

    format: int = _FORMAT
    trials: list[Trial] = []

    @classmethod
    def read(cls, file: Location) -> Self:
        if not file.is_file():
            return cls()
        try:
            record = msgspec.json.decode(file.read(), type=cls)
        except msgspec.DecodeError as error:
            raise UsageError(f"{file} is damaged: {error}.") from None
        if record.format != _FORMAT:
            raise UsageError(
                f"{file} is in format {record.format}, and this release reads {_FORMAT}."
            )
        return record

    def write(self, file: Location) -> None:
        self.trials.sort(key=lambda trial: trial.number)
        file.write(msgspec.json.format(msgspec.json.encode(self)))

    @property
    def start(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.number == START), None)

    @property
    def best(self) -> Trial | None:
        """The earliest of equals, so the start has to be beaten."""
        complete = (trial for trial in self.trials if trial.state == "complete")
        return max(complete, key=lambda trial: (trial.score, -trial.number), default=None)


@dataclass(frozen=True)
class Study:
    """`best.score` is the highest of many noisy scores, so it flatters. `score` does not."""

    path: Path | str
    config: Path | str | None  # the best settings, for `train`. None if no trial is complete.
    trials: list[Trial]
    best: Trial | None
    start: Trial | None
    stopped_by: Literal["time_limit", "signal"] | None
    signal: int | None

    @property
    def score(self) -> float | None:
        """Of the best settings on fresh seeds. None until they have been retested."""
        return _retested(self.best)[0]

    @property
    def start_score(self) -> float | None:
        """Of the starting settings on the same fresh seeds."""
        return _retested(self.start)[0]

    def as_data(self) -> dict[str, Any]:
        states, best = [trial.state for trial in self.trials], self.best
        return {
            "study": without_password(self.path),
            "config": self.config and without_password(self.config),
            "trials": len(states),
            **{state: states.count(state) for state in ("pruned", "failed")},
            "best_trial": best and best.number,
            "settings": best and best.settings,
            "selected_score": best and best.score,
            **dict(zip(("score", "interval"), _retested(best), strict=True)),
            **dict(zip(("start_score", "start_interval"), _retested(self.start), strict=True)),
        }


def _retested(trial: Trial | None) -> tuple[float | None, tuple[float, float] | None]:
    scores = list(trial.retests.values()) if trial else []
    return (interquartile_mean(scores), bootstrap_interval(scores)) if scores else (None, None)
