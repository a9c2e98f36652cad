"""DQN, TD3 and SAC against their papers."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose

import paceline as pl
from tests.agents.samples import KEY, state_and_unroll, updated
from tests.loops.harness import same
from tests.rows import START


def always(head, outputs):
    """A head of one layer that gives these outputs, whatever it sees."""
    layer = head.layers[0]
    constant = (0 * layer.weight, jnp.array(outputs, float))
    return eqx.tree_at(lambda head: (head.layers[0].weight, head.layers[0].bias), head, constant)


@pytest.mark.parametrize(
    ("double", "mask", "later"),
    [(False, None, 30), (True, None, 10), (False, [1, 1, 0], 20), (True, [0, 1, 1], 20)],
)
def test_dqn_bootstraps_from_the_right_allowed_action(double, mask, later):
    agent = pl.DQN(hidden=(), double=double, n_step=1, gamma=0.5)
    state, unroll = state_and_unroll(agent, Discrete(3), 1, 4)
    online, target = (
        eqx.tree_at(lambda network: network.head, state.weights, always(state.weights.head, values))
        for values in ([3, 2, 1], [10, 20, 30])
    )
    if mask:
        masks = jnp.ones((2, 4, 3), bool).at[1].set(jnp.array([mask], bool))
        unroll = unroll._replace(steps=unroll.steps._replace(mask=masks))
    errors = updated(agent, state._replace(weights=online, targets=target), unroll).errors
    values = 3 - unroll.actions.discrete[..., 0]
    assert_allclose(values - errors, unroll.steps.reward[1:] + 0.5 * later, rtol=1e-5)


def test_dqn_copies_its_target_once_a_period():
    agent = pl.DQN(hidden=(), n_step=1, target_period=2)
    state, unroll = state_and_unroll(agent, Discrete(3), 1, 4)
    once = updated(agent, state, unroll).state
    twice = updated(agent, once, unroll).state
    assert same(once.targets, state.targets)
    assert same(twice.targets, twice.weights)
    assert not same(twice.weights, once.weights)


def test_td3_takes_the_lower_critic_and_delays_the_actor_and_the_targets():
    agent = pl.TD3(hidden=(), gamma=0.5, tau=0.25)
    state, unroll = state_and_unroll(agent, Box(-1, 1, (2,)), 1, 4)
    head = state.weights.critic.heads[0]
    weights, targets = (
        eqx.tree_at(lambda parts: parts.critic.heads, state.weights, heads)
        for heads in ((always(head, [0]),) * 2, (always(head, [8]), always(head, [6])))
    )
    state = state._replace(weights=weights, targets=targets)

    once, _, errors = updated(agent, state, unroll)
    assert_allclose(errors, abs(unroll.steps.reward[1:] + 3), rtol=1e-5)
    assert same((once.weights.actor, once.targets), (weights.actor, targets))

    twice = updated(agent, once, unroll).state
    assert not same(twice.weights.actor, weights.actor)
    followed, leading = (parts.critic.heads[0].layers[0].bias for parts in twice[:3:2][::-1])
    assert_allclose(followed, 0.75 * 8 + 0.25 * leading)


@pytest.mark.parametrize("rows", [5, 3])
def test_sac_has_one_soft_target_for_each_row(rows):
    agent = pl.SAC(hidden=(), gamma=0.5, temperature=2.0)
    state, unroll = state_and_unroll(agent, Box(-1, 1, (3,)), 1, rows)
    head = state.weights.critic.heads[0]
    weights = eqx.tree_at(lambda p: p.critic.heads, state.weights, (always(head, [0]),) * 2)
    state = state._replace(weights=weights, targets=state.targets._replace(critic=weights.critic))
    _, log_prob = agent.sample(
        weights.actor, unroll.steps.observation[1:], jax.random.split(KEY)[0]
    )
    expected = abs(unroll.steps.reward[1:] - 0.5 * 2.0 * log_prob)
    assert expected.shape == (1, rows)
    assert_allclose(updated(agent, state, unroll).errors, expected, rtol=1e-4)


@pytest.mark.parametrize(("entropy", "direction"), [(-2.7, -1), (-3.3, 1)])
def test_sac_aims_at_an_entropy_of_minus_one_for_each_dimension(entropy, direction):
    agent = pl.SAC(hidden=())
    state, unroll = state_and_unroll(agent, Box(-1, 1, (3,)), 1, 4096)
    log_std = entropy / 3 - 0.5 * np.log(2 * np.pi * np.e)
    head = always(state.weights.actor.head, [0] * 3 + [log_std] * 3)
    state = eqx.tree_at(lambda state: state.weights.actor.head, state, head)
    update = jax.jit(agent.update)(state, unroll, KEY, START)
    assert update.metrics["entropy"] == pytest.approx(entropy, abs=0.1)
    change = update.state.weights.log_temperature - state.weights.log_temperature
    assert np.sign(change) == direction
