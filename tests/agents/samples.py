"""Made-up unrolls, to look at a single update."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box

from paceline.core.types import Spec, TimeStep, Unroll
from paceline.maths.trees import index
from tests.rows import START

KEY = jax.random.key(0)


def state_and_unroll(agent, action_space, length, lanes):
    """A fresh state, and what it does on random rows of one long episode."""
    random, no = np.random.default_rng(0), jnp.zeros((length + 1, lanes), bool)
    observations, rewards = (
        jnp.asarray(random.normal(size=shape), jnp.float32) for shape in ((*no.shape, 3), no.shape)
    )
    steps = TimeStep(observations, rewards, no.at[0].set(True), no, no, None)

    @jax.jit
    def play():
        state = agent.init(Spec(Box(-9, 9, (3,)), action_space), KEY)

        def row(lane, given):
            action, lane, extras = agent.act(state, lane, *given, START, True)
            return lane, (action, extras)

        rows = (index(steps, slice(-1)), jax.random.split(KEY, length))
        _, (actions, extras) = jax.lax.scan(row, agent.begin(state, lanes), rows)
        return state, Unroll(steps, actions, extras, jnp.ones((length, lanes)))

    return play()


def updated(agent, state, unroll):
    return jax.jit(agent.update)(state, unroll, KEY, START)
