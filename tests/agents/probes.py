"""Environments whose true values and best actions are known."""

from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete

from paceline.agents.registry import ALGORITHMS

GAMMA = 0.9
DISCRETE = Discrete(3, start=-1)
LOPSIDED = Box(np.float32([2, -10]), np.float32([4, 0]))


def takes(algorithm, space):
    return ALGORITHMS[algorithm].actions in ("any", type(space).__name__)


class Room(IntEnum):
    ENDLESS = 0  # pays 1 and stays, until it is cut off
    BOTH_FLAGS = 1  # pays 1, terminated and truncated at once
    WAITING = 2  # pays nothing and leads to PAYING
    PAYING = 3  # pays 2 and ends
    CUT_SHORT = 4  # pays 1, and is cut off in ENDLESS
    WANTS_LOW = 5  # pays for the action, and ends
    WANTS_HIGH = 6


VALUES = {
    Room.ENDLESS: 10,
    Room.BOTH_FLAGS: 1,
    Room.WAITING: 1.8,
    Room.PAYING: 2,
    Room.CUT_SHORT: 10,
}


class Rooms:
    """Each episode starts in a random room, so that one run answers every question."""

    observation_space = Discrete(len(Room))
    max_episode_steps = 5

    def __init__(self, action_space):
        self.action_space = action_space
        self.best = {Room.WANTS_LOW: -1, Room.WANTS_HIGH: 1}
        if isinstance(action_space, Box):
            self.best = {Room.WANTS_LOW: (2.5, -2.5), Room.WANTS_HIGH: (3.5, -7.5)}

    def reset(self, key):
        room = jax.random.randint(key, (), 0, len(Room))
        return room, room

    def step(self, room, action, key):
        low, high = (self._pay(action, jnp.array(best)) for best in self.best.values())
        reward = jnp.array([1, 1, 0, 2, 1, low, high])[room]
        following = jnp.array([0, 0, 3, 0, 0, 0, 0])[room]
        terminated = jnp.array([0, 1, 0, 1, 0, 1, 1])[room]
        truncated = jnp.array([0, 1, 0, 0, 1, 0, 0])[room]
        return following, following, reward, terminated, truncated

    def _pay(self, action, best):
        if isinstance(self.action_space, Box):
            return 1 - 2 * (((action - best) / jnp.array([1, 5])) ** 2).sum()
        return action == best
