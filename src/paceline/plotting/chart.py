"""What a plot shows, whatever it is drawn on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paceline.core.errors import UsageError, suggest
from paceline.plotting import logs
from paceline.plotting.curves import OF_EPISODES, Curve, curve_of, metric_names

# Paul Tol's, which stay apart for colour-blind readers and show on both white and black.
COLOURS = ("#0077bb", "#ee7733", "#009988", "#ee3377", "#33bbee", "#cc3311", "#999933", "#aa4499")

_WHOLE_RUN = 0.95  # of the longest seed's steps; runs end at an update, so not all on one step
_TIME_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}


class Band(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Series:
    """A run, or a group of seeds."""

    label: str
    band: Band | None  # None if there is nothing to draw yet
    short: list[Curve]  # seeds that end before the others, which their mean would hide

    @property
    def has_spread(self) -> bool:
        return self.band is not None and bool((self.band.low < self.band.high).any())


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]


def chart_of(runs: Sequence[str], metric: str, x: str) -> Chart:
    if x not in ("steps", "time"):
        raise UsageError(f"x cannot be {x!r}: expected steps or time.")
    if not runs:
        raise UsageError("Name a run to plot.")
    groups = dict(logs.find(run) for run in runs)
    every_log = [log for group in groups.values() for log in group]
    known = sorted(set().union(*map(metric_names, every_log)))
    if metric not in known and any(log.reports for log in every_log):
        raise UsageError(
            f"There is no metric {metric!r}.{suggest(metric, known)} There are {', '.join(known)}."
        )

    against_time = x == "time"
    curves = [
        {log.name: curve_of(log, metric, against_time) for log in group}
        for group in groups.values()
    ]
    ends = [curve.x[-1] for group in curves for curve in group.values() if curve]
    if not ends:
        why = "no episode has been logged" if metric in OF_EPISODES else f"{metric} has no value"
        raise UsageError(f"There is nothing to plot yet: {why}.")
    x_label, unit = _time_axis(max(ends)) if against_time else ("environment steps", 1)
    envs = {log.env() for log in every_log} - {None}
    return Chart(
        _printable(str(*envs)) if len(envs) == 1 else "",
        x_label,
        f"episode {metric}" if metric in OF_EPISODES else _printable(metric),
        [
            _series(*pair, unit, against_time)
            for pair in zip(_short_names(list(groups)), curves, strict=True)
        ],
    )


def compact(value: float, digits: int = 4) -> str:
    """A number as counts are typed: 250k, 1.5M."""
    for suffix, size in {"B": 1e9, "M": 1e6, "k": 1e3}.items():
        if size <= abs(value) < size * 1e3:
            return f"{value / size:.{digits}g}{suffix}"
    return f"{value:.{digits}g}"


def _series(name: str, seeds: dict[str, Curve | None], unit: int, against_time: bool) -> Series:
    drawn = {seed: curve._replace(x=curve.x / unit) for seed, curve in seeds.items() if curve}
    if not drawn:
        return Series(f"{name} (no data)", None, [])
    enough = _WHOLE_RUN * max(curve.reached for curve in drawn.values())
    short = {seed: curve for seed, curve in drawn.items() if curve.reached < enough}
    notes = [f"{len(seeds)} seeds"] if len(seeds) > 1 else []
    notes += [f"{seed} ends at {compact(curve.reached, 3)} steps" for seed, curve in short.items()]
    notes += [f"{seed} has no data" for seed in seeds if seed not in drawn]
    label = f"{name} ({'; '.join(notes)})" if notes else name
    return Series(label, _band(list(drawn.values()), enough, against_time), list(short.values()))


def _band(curves: list[Curve], enough: float, against_time: bool) -> Band:
    """The mean and range of the seeds at each step. Those short of `enough` count to their end."""
    whole = [curve for curve in curves if curve.reached >= enough]
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    # The mean would jump about as each seed's first value comes in, so wait a little for them.
    start = min(max(curve.steps[0] for curve in whole), (1 - _WHOLE_RUN) * steps[-1])
    steps = steps[steps >= start]
    values = np.array(
        [
            np.interp(steps, c.steps, c.y, np.nan, np.nan if c.reached < enough else None)
            for c in curves
        ]
    )
    # Seeds run at different speeds, so a step is drawn at the mean time that they took to reach it.
    x = np.mean([np.interp(steps, curve.steps, curve.x) for curve in whole], axis=0)
    x = x if against_time else steps
    return Band(x, np.nanmean(values, 0), np.nanmin(values, 0), np.nanmax(values, 0))


def _time_axis(seconds: float) -> tuple[str, int]:
    name = next((name for name, size in _TIME_UNITS.items() if seconds >= 3 * size), "seconds")
    return f"time ({name})", _TIME_UNITS[name]


def _short_names(paths: list[str]) -> list[str]:
    """As few of the last parts of each path as tell them all apart."""
    parts = [path.split("/") for path in paths]
    depth = 1
    while len({tuple(path[-depth:]) for path in parts}) < len(parts):
        depth += 1
    return [_printable("/".join(path[-depth:])) for path in parts]


def _printable(text: str) -> str:
    """A name may hold a terminal's escape codes, or bytes that are not UTF-8."""
    return "".join(character if character.isprintable() else "?" for character in text)
