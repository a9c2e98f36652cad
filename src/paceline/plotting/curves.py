"""One run's values of one metric."""

from typing import Any, NamedTuple

import numpy as np

from paceline.plotting.logs import RunLog

# From the episode log. A report's mean of the last 100 episodes lags far behind a run that learns.
OF_EPISODES = {"return": "return_mean", "length": "length_mean"}
_MOST_POINTS, _FEWEST_POINTS, _EPISODES_PER_POINT = 100, 20, 10


class Curve(NamedTuple):
    steps: np.ndarray
    x: np.ndarray  # the steps again, or the seconds
    y: np.ndarray
    reached: float  # how far the run had come when it last gave the metric


def metric_names(log: RunLog) -> set[str]:
    return {name for report in log.reports for name in report} | set(OF_EPISODES)


def curve_of(log: RunLog, metric: str, against_time: bool) -> Curve | None:
    """None if the run has no value yet."""
    steps, values = _binned(log, metric) if metric in OF_EPISODES else _reported(log, metric)
    if not len(steps) and metric in OF_EPISODES:
        steps, values = _reported(log, OF_EPISODES[metric])
    if not len(steps):
        return None
    reached = steps[-1]
    if metric in OF_EPISODES and log.reports:  # an episode may be under way
        reached = max(reached, log.reports[-1]["steps"])
    if not against_time:
        return Curve(steps, steps, values, reached)

    clocked, seconds = _reported(log, "seconds")
    if not len(clocked):
        return None
    known = steps <= clocked[-1]  # the time of episodes since the last report is not
    times = np.interp(steps[known], clocked, seconds)
    return Curve(steps[known], times, values[known], reached) if known.any() else None


def _reported(log: RunLog, metric: str) -> tuple[np.ndarray, np.ndarray]:
    points = [(r["steps"], r[metric]) for r in log.reports if _is_number(r.get(metric))]
    steps, values = np.array(points, float).reshape(-1, 2).T
    return steps, values


def _binned(log: RunLog, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the episodes that ended in each of some equal stretches of the run."""
    rows = (
        (episode.step, episode.total if metric == "return" else episode.length, episode.thinned)
        for episode in log.episodes()
    )
    steps, values, weights = np.fromiter(rows, np.dtype((float, 3))).T
    bins = int(np.clip(len(steps) // _EPISODES_PER_POINT, _FEWEST_POINTS, _MOST_POINTS))
    counts, step_sums, value_sums = (
        np.histogram(steps, bins, weights=weights * column)[0] for column in (1, steps, values)
    )
    filled = counts > 0
    return step_sums[filled] / counts[filled], value_sums[filled] / counts[filled]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)
