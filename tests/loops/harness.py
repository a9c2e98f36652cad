"""The loop without a run round it, and an environment whose rows are easy to check."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete

from paceline.core.stop import Stop
from paceline.envs import sources
from paceline.envs.crashes import Crashes
from paceline.learner.learner import Learner
from paceline.loops.connect import connect
from paceline.loops.lockstep import Lockstep


class Counting:
    """Observes its step count, pays 1, and ends after `length` steps."""

    observation_space = Box(0, 100, (1,))
    action_space = Discrete(2)

    def __init__(self, length):
        self.length = self.max_episode_steps = length

    def reset(self, key):
        return jnp.zeros(1), jnp.zeros(1)

    def step(self, count, action, key):
        return count + 1, count + 1, 1.0, count[0] + 1 == self.length, False


def lockstep(env, agent, envs=1, total_steps=1000):
    batch = sources.resolve(env).open(sources.Request(envs, 0, 0, {}, None))
    return Lockstep(Learner(agent, batch.spec), connect(batch, Stop(), Crashes()), 0, total_steps)


def copied(tree):
    """The loop overwrites its arrays."""
    return jax.tree.map(np.array, tree)


def same(one, other):
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)
