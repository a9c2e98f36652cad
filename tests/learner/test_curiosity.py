import jax
import jax.numpy as jnp
import pytest
from gymnasium.spaces import Box, Discrete

import paceline as pl
from paceline.core.types import Action, Spec, TimeStep, Unroll
from paceline.learner.curiosity import Curiosity
from tests.rows import START

LANES = 128


def walk(key, continuous, surprising=False):
    """One step in each lane, in the direction of the action unless it is `surprising`."""
    place_key, action_key = jax.random.split(key)
    place = jax.random.uniform(place_key, (LANES, 1), minval=-1)
    up = jax.random.bernoulli(action_key, shape=(1, LANES, 1))
    action = Action(up.astype(jnp.int32), jnp.zeros((1, LANES, 0)))
    if continuous:
        action = Action(jnp.zeros((1, LANES, 0), jnp.int32), 2.0 * up - 1)
    no = jnp.zeros((2, LANES), bool)
    places = jnp.stack([place, place + (up[0] != surprising) - 0.5])
    rows = TimeStep(places, jnp.zeros((2, LANES)), no, no, no, None)
    return Unroll(rows, action, None, jnp.ones((1, LANES)))


@pytest.mark.parametrize("continuous", [False, True])
def test_the_bonus_goes_to_outcomes_that_the_action_does_not_explain(continuous):
    curiosity, key = Curiosity(pl.PPO(curiosity=1.0)), jax.random.key(0)
    spec = Spec(Box(-2, 2, (1,)), Box(-1, 1, (1,)) if continuous else Discrete(2))

    def learn(state, key):
        return curiosity.update(state, walk(key, continuous), key, START)[0], None

    @jax.jit
    def bonuses():
        state, _ = jax.lax.scan(learn, curiosity.init(spec, key), jax.random.split(key, 600))
        both = (walk(key, continuous, surprising) for surprising in (False, True))
        return [curiosity.update(state, rows, key, START)[1].steps.reward for rows in both]

    familiar, surprising = bonuses()
    assert surprising[1].mean() > 10 * familiar[1].mean() > 0
    assert not surprising[0].any()  # it is paid on arrival
