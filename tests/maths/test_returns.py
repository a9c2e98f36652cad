import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from paceline.maths.returns import generalized_advantages, n_step, vtrace
from tests.rows import column, steps

ROWS = 12
numbers = st.lists(st.floats(-5, 5), min_size=ROWS, max_size=ROWS)
fractions = st.floats(0, 1)


@st.composite
def phases(draw):
    letters = "f"
    while len(letters) < ROWS:
        letters += "f" if letters[-1] in "ct" else draw(st.sampled_from("...ct"))
    return letters


def real_rows(letters):
    return [t for t in range(len(letters) - 1) if letters[t] not in "ct"]


def rest_of_episode(letters, start):
    end = next((t for t in range(start + 1, len(letters)) if letters[t] in "ct"), len(letters) - 1)
    return range(start, end)


def td_error(letters, rewards, values, gamma, t):
    return rewards[t + 1] + gamma * values[t + 1] * (letters[t + 1] != "t") - values[t]


def test_the_last_step_of_a_rollout_gets_an_advantage():
    advantages = generalized_advantages(steps("f....", [0, 0, 0, 0, 1]), column([0] * 5), 0.5, 0.5)
    assert_allclose(advantages[:, 0], [1 / 64, 1 / 16, 1 / 4, 1])


def test_a_cut_episode_bootstraps_from_its_own_final_observation():
    rows, values = steps("fcf.", [0, 1, 0, 100]), column([0, 10, 0, 0])
    assert generalized_advantages(rows, values, 0.9, 1.0)[0, 0] == pytest.approx(10)


@given(phases(), numbers, numbers, fractions, fractions)
def test_advantages_are_discounted_sums_of_td_errors(letters, rewards, values, gamma, lam):
    found = generalized_advantages(steps(letters, rewards), column(values), gamma, lam)
    for t in real_rows(letters):
        expected = sum(
            (gamma * lam) ** (k - t) * td_error(letters, rewards, values, gamma, k)
            for k in rest_of_episode(letters, t)
        )
        assert found[t, 0] == pytest.approx(expected, abs=1e-3)


@given(phases(), numbers, numbers, numbers, fractions)
def test_vtrace_follows_its_definition(letters, rewards, values, log_ratios, gamma):
    ratios, clip = np.exp(np.array(log_ratios[:-1]) / 3), 1.5
    rows = steps(letters, rewards)
    targets, advantages = vtrace(rows, column(values), column(ratios), gamma, 1.0, clip)

    def target(start):
        if letters[start] in "ct":
            return values[start] * (letters[start] == "c")
        return values[start] + sum(
            gamma ** (t - start)
            * np.minimum(ratios[start:t], 1).prod()
            * min(ratios[t], clip)
            * td_error(letters, rewards, values, gamma, t)
            for t in rest_of_episode(letters, start)
        )

    for t in real_rows(letters):
        advantage = min(ratios[t], clip) * (rewards[t + 1] + gamma * target(t + 1) - values[t])
        assert targets[t, 0] == pytest.approx(target(t), abs=1e-3)
        assert advantages[t, 0] == pytest.approx(advantage, abs=1e-3)


@given(phases(), numbers, numbers, fractions, fractions)
def test_vtrace_without_lag_is_the_lambda_return(letters, rewards, values, gamma, lam):
    rows, values = steps(letters, rewards), column(values)
    targets, advantages = vtrace(rows, values, column([1] * (ROWS - 1)), gamma, lam, 1.0)
    expected = generalized_advantages(rows, values, gamma, lam)
    assert_allclose(advantages, expected, atol=1e-3)
    assert_allclose(targets, values[:-1] + expected, atol=1e-3)


@pytest.mark.parametrize(("ending", "expected"), [("c", 4), ("t", 2)])
def test_n_step_sums_stop_where_the_episode_ends(ending, expected):
    values = [50, 50, 8, 50, 50]
    reward, discount, row = n_step(steps(f"f.{ending}f.", [0, 1, 2, 0, 100]), 0.5, 3)
    assert reward[0, 0] + discount[0, 0] * values[row[0, 0]] == expected


@given(phases(), numbers, fractions, st.integers(1, 4))
def test_n_step_matches_a_plain_loop(letters, rewards, gamma, n):
    found = n_step(steps(letters, rewards), gamma, n)
    for t in (t for t in real_rows(letters) if t + n < ROWS):
        taken = rest_of_episode(letters, t)[:n]
        total = sum(gamma ** (k - t) * rewards[k + 1] for k in taken)
        discount = gamma ** len(taken) * (letters[taken[-1] + 1] != "t")
        assert [part[t, 0] for part in found] == pytest.approx(
            [total, discount, taken[-1] + 1], abs=1e-4
        )
