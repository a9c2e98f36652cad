import statistics

import numpy as np
import pytest

from paceline.core.statistics import bootstrap_interval, interquartile_mean


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7], 7), ([1, 2, 6], 3), ([1000, 2, 4, -50], 3), ([9, 1, 2, 3, 4, 7, -9, 99], 4)],
)
def test_the_interquartile_mean_drops_a_quarter_at_each_end(values, expected):
    assert interquartile_mean(values) == expected


def test_the_interval_of_a_mean_matches_the_normal_approximation():
    values = np.random.default_rng(1).normal(5, 2, 200)
    margin = 1.96 * values.std() / np.sqrt(len(values))
    expected = (values.mean() - margin, values.mean() + margin)
    assert bootstrap_interval(values.tolist(), statistics.fmean) == pytest.approx(
        expected, abs=margin / 10
    )


def test_an_outlier_does_not_widen_the_default_interval():
    assert bootstrap_interval([*range(19), 1e6])[1] < 19


def test_the_interval_repeats_whatever_the_order():
    values = np.random.default_rng(2).normal(size=9).tolist()
    assert bootstrap_interval(values) == bootstrap_interval(values[::-1])


def test_one_value_is_its_own_interval():
    assert bootstrap_interval([3.5]) == (3.5, 3.5)
