"""What evaluating finds, and how sure it is. Each interval is 95%, or None for a single sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev, stdev
from typing import Any

import numpy as np

from paceline.core.statistics import bootstrap_interval, interquartile_mean

type Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Evaluation:
    """Episodes in the order of their seeds, with the environment's own rewards."""

    returns: list[float]
    lengths: list[int]
    cut: int  # how many had not ended after `ENDLESS_AFTER` steps
    crashes: int = 0  # of the environment. An episode that one cut off has its return so far.
    videos: tuple[Path | str, ...] = ()

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def std(self) -> float:
        return pstdev(self.returns)

    @property
    def score(self) -> float:
        """What `interval` is about: the mean, or for a group the interquartile mean."""
        return self.mean

    @property
    def interval(self) -> Interval:
        return _interval_of_mean(self.returns)


@dataclass(frozen=True, kw_only=True)
class GroupEvaluation(Evaluation):
    """The runs of `--seeds`. `returns`, `mean` and `std` are over the episodes of them all."""

    seeds: dict[int, Evaluation]
    missing: dict[int, str]  # why each other seed has no policy to play

    @property
    def score(self) -> float:
        return interquartile_mean(self._means)

    @property
    def interval(self) -> Interval:
        return bootstrap_interval(self._means) if len(self.seeds) > 1 else None

    @property
    def _means(self) -> list[float]:
        return [run.mean for run in self.seeds.values()]


@dataclass(frozen=True)
class Comparison:
    """Two runs are paired by episode. Groups are paired by the training seeds that both have."""

    run: Evaluation
    against: Evaluation

    @property
    def seeds(self) -> list[int]:
        """The training seeds that are compared, if either side is a group."""
        sides = (self.run, self.against)
        groups = [set(side.seeds) for side in sides if isinstance(side, GroupEvaluation)]
        return sorted(set.intersection(*groups)) if groups else []

    @property
    def difference(self) -> float:
        """The score of `run` less that of `against`."""
        return self._gap(self.seeds) if self.seeds else self.run.mean - self.against.mean

    @property
    def interval(self) -> Interval:
        if seeds := self.seeds:
            return bootstrap_interval(seeds, self._gap) if len(seeds) > 1 else None
        pairs = zip(self.run.returns, self.against.returns, strict=True)
        return _interval_of_mean([ours - theirs for ours, theirs in pairs])

    def _gap(self, seeds: Sequence[float]) -> float:
        return _score_over(self.run, seeds) - _score_over(self.against, seeds)


@dataclass(frozen=True)
class Variant:
    """One row of a table of changes to the environment."""

    changes: dict[str, Any]
    run: Evaluation
    comparison: Comparison | None


def pooled(parts: Iterable[Evaluation]) -> Evaluation:
    every = list(parts)
    return Evaluation(
        [value for part in every for value in part.returns],
        [length for part in every for length in part.lengths],
        sum(part.cut for part in every),
        sum(part.crashes for part in every),
        tuple(video for part in every for video in part.videos),
    )


def _score_over(side: Evaluation, seeds: Sequence[float]) -> float:
    if not isinstance(side, GroupEvaluation):
        return side.mean
    return interquartile_mean([side.seeds[int(seed)].mean for seed in seeds])


def _interval_of_mean(values: list[float]) -> Interval:
    """Student's t, as a bootstrap is too narrow for the few episodes that are usual."""
    if (count := len(values)) < 2:
        return None
    margin = _critical_t(count - 1) * stdev(values) / count**0.5
    return fmean(values) - margin, fmean(values) + margin


def _critical_t(degrees: int) -> float:
    """Integrates the density, which is cos(a) ** (degrees - 1) where t = tan(a) * sqrt(degrees)."""
    angles = np.linspace(0, min(np.pi / 2, 10 / degrees**0.5), 10_000)
    mass = np.cumsum(np.cos((angles[:-1] + angles[1:]) / 2) ** (degrees - 1))
    return float(np.tan(np.interp(0.95, mass / mass[-1], angles[1:])) * degrees**0.5)
