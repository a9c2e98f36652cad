"""Summaries of a few noisy scores, as Agarwal et al. (2021) recommend."""

from collections.abc import Callable, Sequence

import numpy as np

_RESAMPLES = 2000


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole values."""
    cut = len(values) // 4
    return float(np.sort(values)[cut : len(values) - cut].mean())


def bootstrap_interval(
    values: Sequence[float], statistic: Callable[[Sequence[float]], float] = interquartile_mean
) -> tuple[float, float]:
    """A 95% percentile interval of `statistic`. The same values, in any order, give the same one.

    One value shows no spread, so both ends are its statistic.
    """
    generator, ordered = np.random.default_rng(0), np.sort(values)
    resamples = (generator.choice(ordered, len(ordered)).tolist() for _ in range(_RESAMPLES))
    low, high = np.percentile([statistic(resample) for resample in resamples], [2.5, 97.5])
    return float(low), float(high)
