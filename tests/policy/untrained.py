"""Policies with random weights, which cost no training."""

import jax
import numpy as np

import paceline as pl
from paceline.core.types import Clock, Spec
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.maths.random import make_key
from paceline.policy.storage import Origin

_ORIGIN = {
    "algorithm": "ppo",
    "custom_algorithm": False,
    "encoder": None,
    "env": "Toy",
    "env_is_id": False,
    "env_args": {},
    "max_episode_steps": None,
    "envs": 2,
    "steps": 0,
}


def untrained(observation_space, action_space, mask_source=None, origin=None, **settings):
    agent = pl.PPO(**{"hidden": (8,), "normalize": False} | settings)
    learner = Learner(agent, Spec(observation_space, action_space, mask_source))
    start_backend(agent, learner.spec)
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: learner.init(make_key([0, 0])))
    state = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), shapes)
    weights = jax.tree.map(
        lambda leaf: random.normal(0, 0.5, leaf.shape).astype(leaf.dtype), state.agent.weights
    )
    state = state._replace(agent=state.agent._replace(weights=weights))
    clock = Clock(np.float32(0), np.float32(0))
    return pl.Policy(learner, state, clock, Origin(**_ORIGIN | (origin or {})))


def untrained_for(env, **options):
    return untrained(env.observation_space, env.action_space, **options)
