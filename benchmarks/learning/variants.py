"""Gymnasium's own environments, changed in one respect."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation, TransformReward


def without_velocities() -> gym.Env:
    """CartPole that shows only the cart's position and the pole's angle."""
    env = gym.make("CartPole-v1")
    space = env.observation_space
    assert isinstance(space, Box)
    return TransformObservation(env, lambda x: x[::2], Box(space.low[::2], space.high[::2]))


def rescaled(task: str, observations: float = 1, shift: float = 0, rewards: float = 1) -> gym.Env:
    """A task in other units."""
    env = gym.make(task)
    space = Box(-np.inf, np.inf, env.observation_space.shape)
    env = TransformObservation(env, lambda x: x * observations + shift, space)
    return TransformReward(env, lambda reward: float(reward) * rewards)
