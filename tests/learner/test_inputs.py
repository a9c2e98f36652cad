"""What history, the normaliser and reward scaling do to rows on their way to an agent."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose

from paceline.learner import history, normalizer, reward_scale
from paceline.maths.moments import Moments
from paceline.maths.trees import index
from tests.rows import steps, unroll


def test_acting_and_learning_see_the_same_history():
    rows = steps("f..tf.cftf", observations=np.arange(1, 11)[:, None])
    window, acted = jnp.zeros((1, 3, 1)), []
    for t in range(10):
        window = history.slide(window, index(rows, t))
        acted.append(window[0, :, 0].tolist())
    assert acted[:6] == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4], [5, 5, 5], [5, 5, 6]]
    assert history.stack(unroll(rows), 3).steps.observation[:, 0, :, 0].tolist() == acted[2:]


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-9, 0), (1e3, 5e3), (1e12, 0)])
def test_normalised_observations_do_not_depend_on_their_unit(unit, shift):
    rows = steps("f...t", observations=unit * np.array([[1, 7], [3, 7]] * 2 + [[2, 7]]) + shift)
    moments = normalizer.observe(normalizer.init(Box(-np.inf, np.inf, (2,)), True), unroll(rows))
    found = normalizer.apply(moments, rows.observation)[:, 0]
    assert_allclose(found, [[-1, 0], [1, 0], [-1, 0], [1, 0], [0, 0]], atol=1e-4)


@pytest.mark.parametrize(("discount", "sums"), [(0.0, [2, 2, 2]), (0.5, [2, 3, 2])])
def test_rewards_are_divided_by_the_size_of_their_sums_within_episodes(discount, sums):
    scale, rows = reward_scale.RewardScale(discount), steps("f.tf.", [0, 2, 2, 0, 2])
    trace, traces = scale.begin(1), []
    for t in range(4):
        traces.append(trace := scale.follow(trace, index(rows, t)))
    traces = jax.tree.map(lambda *leaves: jnp.stack(leaves), *traces)
    moments = scale.observe(Moments.empty(), unroll(rows), traces)
    assert reward_scale.divisor(moments) == pytest.approx(np.sqrt(np.mean(np.square(sums))))


def test_rewards_that_are_all_zero_are_left_alone():
    assert reward_scale.divisor(Moments.empty().add(jnp.zeros(3), jnp.ones(3))) == 1
