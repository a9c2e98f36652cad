"""TRPO, IMPALA and REINFORCE against their papers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import paceline as pl
from paceline.core.types import Spec
from tests.agents.samples import KEY, state_and_unroll, updated
from tests.loops.harness import same
from tests.rows import START, column, steps


@pytest.mark.parametrize("space", [Discrete(3), Box(-1, 1, (2,))], ids=str)
def test_trpo_steps_along_the_natural_gradient_to_the_edge_of_its_region(space):
    agent = pl.TRPO(hidden=(), damping=0.01, cg_steps=30)
    state, unroll = state_and_unroll(agent, space, 16, 8)
    advantages = unroll.steps.reward[1:]
    start, rebuild = ravel_pytree(state.weights.actor)

    def policy(weights):
        return rebuild(weights)(None, jax.tree.map(lambda x: x[:-1], unroll.steps))[1]

    def kl(weights):
        return policy(start).kl(policy(weights)).mean()

    @jax.jit
    def both():
        slope = jax.grad(lambda w: (policy(w).log_prob(unroll.actions) * advantages).mean())(start)
        curvature = jax.hessian(kl)(start) + 0.01 * jnp.eye(len(start))
        actor, _ = agent.improve(state.weights.actor, unroll, advantages, START)
        return curvature, slope, ravel_pytree(actor)[0], kl(ravel_pytree(actor)[0])

    curvature, slope, end, distance = both()
    natural, step = np.linalg.solve(curvature, slope), end - start
    assert_allclose(step / np.linalg.norm(step), natural / np.linalg.norm(natural), atol=1e-2)
    assert 0.5 * agent.max_kl < distance <= agent.max_kl


def test_trpo_keeps_its_weights_when_every_step_breaks_the_limit():
    start = jnp.array([0.1, 0.2])
    weights, gain, _ = pl.TRPO().line_search(lambda w: (1.0, 0.011), start, jnp.ones(2))
    assert (weights.tobytes(), gain) == (start.tobytes(), 0)


def test_trpo_keeps_its_weights_when_the_gradient_is_zero():
    agent = pl.TRPO(hidden=())
    state, unroll = state_and_unroll(agent, Discrete(3), 16, 8)
    actor, metrics = jax.jit(agent.improve)(state.weights.actor, unroll, 0 * unroll.weight, START)
    assert same(actor, state.weights.actor)
    assert not metrics["accepted"]


def test_impala_is_a2c_until_the_policy_lags():
    a2c, impala = pl.A2C(hidden=()), pl.Impala(hidden=())
    state, fresh = state_and_unroll(a2c, Discrete(3), 16, 8)
    stale = fresh._replace(extras=fresh.extras._replace(log_prob=fresh.extras.log_prob + 1))
    expected = updated(a2c, state, fresh).metrics
    assert jax.tree.map(float, updated(impala, state, fresh).metrics) == pytest.approx(
        jax.tree.map(float, expected), abs=1e-5
    )
    assert updated(impala, state, stale).metrics["value_loss"] < expected["value_loss"] / 2


def test_reinforce_weights_each_step_of_whole_episodes_by_its_return():
    agent = pl.Reinforce(hidden=(), rollout=4, baseline=False, gamma=0.5)
    state, unroll = state_and_unroll(agent, Discrete(2), 8, 1)
    # The first episode ended too early to count, and the third has not ended.
    rows = steps("ftf..tf..", [0, 100, 0, 1, 2, 4, 0, 100, 100], np.zeros((9, 3)))
    unroll = unroll._replace(steps=rows, weight=column([1, 0, 1, 1, 1, 0, 1, 1]))
    loss = agent.update(state, unroll, KEY, START).metrics["policy_loss"]
    assert loss == pytest.approx(np.log(2) * np.mean([3, 4, 4]))


def test_reinforce_needs_an_episode_limit():
    with pytest.raises(pl.UsageError, match="--max-episode-steps"):
        pl.Reinforce().needs(Spec(Box(0, 1, (1,)), Discrete(2)))
