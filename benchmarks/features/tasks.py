"""Environments that cost next to nothing, so that what is timed is Paceline."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Still(gym.Env):
    def __init__(self, observation_space: gym.Space) -> None:
        self.observation_space, self.action_space = observation_space, Discrete(3)
        observation_space.seed(0)
        self._observation, self._steps = observation_space.sample(), 0

    def reset(self, *, seed=None, options=None):
        self._steps = 0
        return self._observation, {}

    def step(self, action):
        self._steps += 1
        return self._observation, float(action == 1), False, self._steps == 100, {}


def wide(keys: int) -> gym.Env:
    return Still(Dict({f"sensor{i}": Box(-1, 1, (3,)) for i in range(keys)}))


def pictures(side: int) -> gym.Env:
    return Still(Box(0, 255, (side, side, 3), np.uint8))
