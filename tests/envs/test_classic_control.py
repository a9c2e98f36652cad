"""The built-in JAX environments against Gymnasium's own."""

import gymnasium as gym
import jax
import numpy as np
import pytest

from paceline.envs.sources import BUILT_IN
from tests.envs.driving import opened

# The corners of a box of states that reaches past every wall, goal and speed limit.
STATES = {
    "jax/CartPole-v1": ([-2.6, -3, -0.25, -3], [2.6, 3, 0.25, 3]),
    "jax/Pendulum-v1": ([-7, -8], [7, 8]),
    "jax/Acrobot-v1": ([-3.14, -3.14, -7, -14], [3.14, 3.14, 7, 14]),
    "jax/MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "jax/MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
}

pytestmark = pytest.mark.parametrize("name", BUILT_IN)


@pytest.fixture
def ours(name):
    with opened(name) as batch:
        return batch


@pytest.fixture
def theirs(name):
    return gym.make(name.removeprefix("jax/")).unwrapped


def step_from(env, state, action):
    env.reset()
    env.state = np.array(state, np.float64)
    return env.step(action)[:4]


def test_spaces_and_time_limit(name, ours, theirs):
    assert ours.spec.observation_space == theirs.observation_space
    assert ours.spec.action_space == theirs.action_space
    assert ours.spec.episode_limit == gym.spec(name.removeprefix("jax/")).max_episode_steps


def test_one_step_from_states_all_over(name, ours, theirs):
    low, high = STATES[name]
    states = np.random.default_rng(0).uniform(low, high, (1000, len(low))).astype(np.float32)
    theirs.action_space.seed(0)
    actions = np.array([theirs.action_space.sample() for _ in states])
    step = jax.jit(jax.vmap(ours.env.step, (0, 0, None)))
    _, *found = step(states, actions, jax.random.key(0))
    expected = [step_from(theirs, *pair) for pair in zip(states, actions, strict=True)]
    for part, wanted in zip(found, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(np.float64(part), np.float64(wanted), rtol=1e-4, atol=2e-5)
    assert np.any(found[2]) == (name != "jax/Pendulum-v1")


def test_an_episode_step_by_step(ours, theirs):
    theirs.reset(seed=0)
    theirs.action_space.seed(0)
    state, step, key = np.float32(theirs.state), jax.jit(ours.env.step), jax.random.key(0)
    for _ in range(40):
        action = theirs.action_space.sample()
        state, observation, reward, terminated, _ = step(state, action, key)
        expected = theirs.step(action)
        np.testing.assert_allclose(observation, expected[0], atol=1e-4)
        assert (float(reward), terminated) == (pytest.approx(expected[1], abs=1e-4), expected[2])
        if terminated:
            break


def test_the_distribution_of_first_observations(ours, theirs):
    count = 4000
    _, found = jax.jit(jax.vmap(ours.env.reset))(jax.random.split(jax.random.key(0), count))
    expected = np.array([theirs.reset(seed=seed)[0] for seed in range(count)])
    for a, b in zip(np.sort(found, axis=0).T, np.sort(expected, axis=0).T, strict=True):
        points = np.concatenate([a, b])
        gap = abs(a.searchsorted(points, "right") - b.searchsorted(points, "right")).max() / count
        assert gap < 2.23 * np.sqrt(2 / count)  # Kolmogorov-Smirnov, at p = 0.0001
