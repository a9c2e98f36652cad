import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose

from paceline.core import actions
from paceline.exploration.noise import GaussianNoise, OrnsteinUhlenbeckNoise, epsilon_greedy
from paceline.exploration.parameter_noise import ParameterNoise, adapt_scale
from paceline.maths.distributions import continuous_action
from paceline.networks.layers import MLP

LANES = 20_000
KEYS = jax.random.split(jax.random.key(0), 3)
HEAD = MLP((3, 8, 2), "relu", KEYS[0], layer_norm=True)
SILENT = jax.tree.map(jnp.zeros_like, HEAD)


@pytest.mark.parametrize("explorer", [GaussianNoise(), OrnsteinUhlenbeckNoise(time_step=1.0)])
def test_each_lane_and_dimension_has_its_own_noise_in_half_ranges(explorer):
    noise, first = explorer.begin(SILENT, LANES), jnp.ones(LANES, bool)
    raw, _ = explorer(SILENT, jnp.zeros((LANES, 3)), noise, first, 0.1, KEYS[1])
    space = Box(np.float32([-1, -100]), np.float32([1, 100]))
    (taken,) = actions.to_env(space, continuous_action(raw), jnp)
    assert_allclose(taken.std(axis=0), [0.1, 10], rtol=0.03)
    assert abs(np.corrcoef(taken.T)[0, 1]) < 0.03


def test_ou_noise_persists_within_an_episode_only():
    first, noise = jnp.array([False, True]), jnp.ones((2, 2))
    output, _ = OrnsteinUhlenbeckNoise(1.0)(SILENT, jnp.zeros((2, 3)), noise, first, 0.0, KEYS[1])
    assert_allclose(output, [[0.85, 0.85], [0, 0]])


def test_epsilon_greedy_spreads_epsilon_over_the_allowed_actions():
    values = jnp.tile(jnp.array([9.0, 1, 2, 0]), (LANES, 1))
    chosen = epsilon_greedy(values, values != 9, 0.3, KEYS[1])
    assert_allclose(np.bincount(chosen) / LANES, [0, 0.1, 0.8, 0.1], atol=0.01)


def test_a_perturbation_lasts_for_one_episode_of_one_lane():
    explorer, features = ParameterNoise(), jnp.ones((2, 3))
    start, noise = explorer(
        HEAD, features, explorer.begin(HEAD, 2), jnp.ones(2, bool), 0.1, KEYS[1]
    )
    later, _ = explorer(HEAD, features, noise, jnp.array([False, True]), 0.1, KEYS[2])
    assert (later[0] == start[0]).all()
    assert (later[1] != start[1]).all()
    assert (start[0] != start[1]).all()


@pytest.mark.parametrize("target", [0.02, 0.5])
def test_the_scale_settles_where_actions_move_by_the_target(target):
    features = jax.random.normal(KEYS[1], (64, 3))

    def distance(head):
        return jnp.sqrt(((head(features) - HEAD(features)) ** 2).mean())

    def update(number, scale):
        key = jax.random.fold_in(KEYS[2], number)
        return adapt_scale(scale, HEAD, distance, target, number, key)

    scale = jax.lax.fori_loop(0, 4000, update, jnp.float32(0.05))
    lanes = jnp.tile(features, (8, 1))
    noise, first = ParameterNoise().begin(HEAD, 512), jnp.ones(512, bool)
    moved, _ = ParameterNoise()(HEAD, lanes, noise, first, scale, KEYS[0])
    assert np.sqrt(((moved - HEAD(lanes)) ** 2).mean()) == pytest.approx(target, rel=0.3)
