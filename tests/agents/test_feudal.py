import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose

import paceline as pl
from paceline.networks.feudal import Direction
from tests.agents.samples import state_and_unroll
from tests.rows import START

HORIZON, ROLLOUT = 3, 4
AGENT = pl.Feudal(hidden=(), memory_size=5, horizon=HORIZON, rollout=ROLLOUT, random_goals=0)


@pytest.fixture(scope="module")
def played():
    state, unroll = state_and_unroll(AGENT, Discrete(3), HORIZON + ROLLOUT, 2)
    network = state.weights
    percepts = network.perceive(unroll.steps)
    _, direction = network.manager(unroll.extras.manager[0], percepts, unroll.steps.first)
    return state, unroll, jax.tree.map(np.asarray, direction)


def cosine(a, b):
    return (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))


def test_the_worker_is_driven_by_the_last_c_goals(played):
    _, unroll, direction = played
    for t in range(HORIZON + ROLLOUT):
        recent = direction.goals[max(0, t + 1 - HORIZON) : t + 1]
        assert_allclose(unroll.extras.goals[t].sum(axis=1), recent.sum(axis=0), atol=1e-5)


def test_the_intrinsic_reward_is_the_mean_cosine_with_those_goals(played):
    _, unroll, (states, goals, _) = played
    expected = [
        np.mean([cosine(states[t] - states[t - i], goals[t - i]) for i in range(1, HORIZON + 1)], 0)
        for t in range(HORIZON + 1, HORIZON + ROLLOUT + 1)
    ]
    assert_allclose(AGENT.intrinsic_rewards(unroll, jnp.asarray(states)), expected, atol=1e-4)


def test_goals_are_turned_to_the_move_c_rows_on_and_states_get_no_gradient(played):
    _, unroll, direction = played

    def goal_loss(direction):
        return AGENT.manager_loss(unroll, direction)[1]["goal_loss"]

    slopes = jax.jit(jax.grad(goal_loss))(Direction(*map(jnp.asarray, direction)))
    moves = direction.states[HORIZON : HORIZON + ROLLOUT] - direction.states[:ROLLOUT]
    advantages, _ = AGENT.criticise(unroll.steps, jnp.asarray(direction.values), AGENT.gamma)
    better = np.sign(advantages[:ROLLOUT])
    assert_allclose(cosine(-np.asarray(slopes.goals[:ROLLOUT]), moves), better, atol=1e-4)
    assert not slopes.states.any()


def test_no_gradient_passes_from_the_worker_to_the_manager(played):
    class WorkerAlone(pl.Feudal):
        def manager_loss(self, unroll, direction):
            return 0, {}

    state, unroll, _ = played
    agent = WorkerAlone(**AGENT.as_data())
    after = jax.jit(agent.update)(state, unroll, jax.random.key(0), START).state.weights
    assert jax.tree.all(jax.tree.map(np.array_equal, after.manager, state.weights.manager))
    assert (after.worker.projection != state.weights.worker.projection).all()
