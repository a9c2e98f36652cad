"""What every algorithm must do."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete
from numpy.testing import assert_allclose

import paceline as pl
from paceline.agents.registry import ALGORITHMS, agent_class
from paceline.core import actions
from paceline.core.types import Spec
from paceline.learner.learner import Learner
from paceline.maths.distributions import continuous_action
from tests.agents.probes import DISCRETE, GAMMA, LOPSIDED, VALUES, Rooms, takes

FALLING = pl.Linear(5e-3, 0.0)
ROLLOUTS = {"steps": 150_000, "envs": 16, "rollout": 8}
REPLAY = {"steps": 6000, "batch_size": 64, "buffer_size": 6000, "warmup": 500}
# A critic of ReLUs peaks at a kink, which is near the best action only by luck.
CRITICS = REPLAY | {"tau": 0.05, "steps": 10_000, "activation": "silu"}
SETTINGS = {
    "ppo": ROLLOUTS | {"epochs": 2},
    "a2c": ROLLOUTS,
    "impala": ROLLOUTS,
    "reinforce": ROLLOUTS,
    "trpo": ROLLOUTS | {"epochs": 2, "rollout": 32},
    "feudal": ROLLOUTS | {"memory_size": 16, "horizon": 2},
    "dqn": REPLAY | {"updates_per_step": 1, "target_period": 20},
    "ddpg": CRITICS | {"noise": 0.3},
    "td3": CRITICS | {"noise": 0.3, "steps": 15_000},  # its actor learns half as often
    "sac": CRITICS | {"temperature": 0.01, "tune_temperature": False},
}
CASES = [
    (name, space) for name in ALGORITHMS for space in (DISCRETE, LOPSIDED) if takes(name, space)
]


def init(algorithm, action_space):
    learner = Learner(agent_class(algorithm)(), Spec(Box(0, 1, (2,)), action_space, None, 10))
    return jax.eval_shape(learner.init, jax.random.key(0))


@pytest.mark.parametrize(
    ("algorithm", "space"), CASES, ids=[f"{name}-{type(space).__name__}" for name, space in CASES]
)
@pytest.mark.usefixtures("optimized")
def test_it_learns_true_values_and_best_actions(algorithm, space):
    env = Rooms(space)
    settings = {"gamma": GAMMA, "hidden": [32], "learning_rate": FALLING} | SETTINGS[algorithm]
    policy = pl.train(env, algorithm, settings=settings, save=False, quiet=True).policy
    assert {room: policy.value(room) for room in VALUES} == pytest.approx(VALUES, abs=0.3)
    for room, best in env.best.items():
        action, _ = policy.act(room)
        assert action in space
        half_range = [1, 5] if space is LOPSIDED else 1
        assert_allclose((action - np.array(best)) / half_range, 0, atol=0.2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("space", [DISCRETE, LOPSIDED, MultiDiscrete([2, 2])], ids=str)
def test_it_takes_the_action_spaces_that_are_listed_and_says_why_not_others(algorithm, space):
    if takes(algorithm, space):
        assert jax.tree.leaves(init(algorithm, space).agent.weights)
    else:
        with pytest.raises(pl.UsageError, match=f"so it needs a {ALGORITHMS[algorithm].actions}"):
            init(algorithm, space)


LARGEST = np.finfo(np.float32).max
UNBOUNDED = [(-np.inf, np.inf), (0, np.inf), (-LARGEST, LARGEST)]


def partly_bounded(low, high):
    return Box(np.float32([-1, low]), np.float32([1, high]))


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
@pytest.mark.parametrize("bounds", UNBOUNDED)
def test_squashing_algorithms_name_an_unbounded_dimension(algorithm, bounds):
    with pytest.raises(pl.UsageError, match="action dimension 1 runs from"):
        init(algorithm, partly_bounded(*bounds))


@pytest.mark.usefixtures("optimized")
def test_a_gaussian_policy_learns_without_bounds():
    class Aim:
        observation_space = Box(0, 1, (1,))
        action_space = Box(*np.float32(UNBOUNDED).T)

        def reset(self, key):
            return 0, jnp.ones(1)

        def step(self, state, action, key):
            return 0, jnp.ones(1), -((action - 2) ** 2).sum(), True, False

    agent = pl.PPO(hidden=(), rollout=32, learning_rate=pl.Linear(0.02, 0.0))
    policy = pl.train(Aim(), agent, steps=10_000, save=False, quiet=True).policy
    assert_allclose(policy.act([1.0])[0], 2, atol=0.2)


@pytest.mark.parametrize("xp", [np, jnp])
def test_an_output_of_zero_is_the_middle_of_lopsided_bounds(xp):
    to_env = functools.partial(actions.to_env, LOPSIDED, xp=xp)
    raw = jnp.array([[0.0, 0], [-1, 1], [9, -9]])
    assert to_env(continuous_action(raw))[0].tolist() == [[3, -5], [2, 0], [4, -10]]
