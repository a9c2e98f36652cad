"""Steer a boat to a buoy. Replace this with your own task."""

from typing import Any

import gymnasium as gym
import numpy as np


class Boat(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))  # the way to the buoy, and speed
    action_space = gym.spaces.Box(-1, 1, (2,))  # thrust

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)  # seeds self.np_random
        self.offset, self.speed = self.np_random.uniform(-1, 1, 2), np.zeros(2)
        self.steps = 0
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.speed = 0.8 * self.speed + 0.02 * action
        self.offset -= self.speed
        self.steps += 1
        distance = float(np.linalg.norm(self.offset))
        terminated = distance < 0.1  # the task itself has ended
        truncated = self.steps >= 100  # it was cut short, and could have gone on
        return self._observe(), terminated - 0.05 * distance, terminated, truncated, {}

    def _observe(self) -> np.ndarray:
        return np.concatenate([self.offset, self.speed], dtype=np.float32)
