"""Hand-made rows for one lane."""

import jax.numpy as jnp
import numpy as np

from paceline.core.types import Action, Clock, TimeStep, Unroll

START = Clock(jnp.float32(0), jnp.float32(0))


def steps(phases, rewards=None, observations=None):
    """A letter for each row: f is first, . goes on, c is cut by a time limit, t terminates."""
    letters = np.array(list(phases))[:, None]
    rewards = np.zeros(len(phases)) if rewards is None else rewards
    observations = np.zeros((len(phases), 1)) if observations is None else observations
    return TimeStep(
        jnp.asarray(observations, jnp.float32)[:, None],
        column(rewards),
        first=jnp.asarray(letters == "f"),
        last=jnp.asarray((letters == "c") | (letters == "t")),
        terminal=jnp.asarray(letters == "t"),
        mask=None,
    )


def column(values):
    return jnp.asarray(values, jnp.float32)[:, None]


def unroll(rows, extras=None):
    length, lanes = rows.first[1:].shape
    actions = Action(jnp.zeros((length, lanes, 1), jnp.int32), jnp.zeros((length, lanes, 0)))
    return Unroll(rows, actions, extras, (~rows.last[:-1]).astype(jnp.float32))
