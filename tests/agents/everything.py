"""An environment with every kind of observation, and a user's own encoder."""

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

ACTIONS = {
    "any": Dict(
        gear=Discrete(3, start=-1),
        rest=Tuple([Box(2, 4, (2,)), MultiDiscrete([2, 3]), MultiBinary(2)]),
    ),
    "Discrete": Discrete(3, start=-1),
    "Box": Box(2, 4, (2, 1), np.float64),
}


class Everything(gym.Env):
    """Raises on an action that is outside its space, or masked."""

    def __init__(self, actions):
        self.action_space = ACTIONS[actions]
        self.observation_space = Dict(
            image=Box(0, 255, (6, 6, 3), np.uint8),
            vector=Box(-1, 1, (3,), np.float64),
            more=Tuple([Discrete(2, start=5), MultiDiscrete([2, 3]), Dict(flags=MultiBinary(2))]),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self._observe()

    def step(self, action):
        assert action in self.action_space
        if not isinstance(self.action_space, Box):
            gear = action["gear"] if isinstance(action, dict) else action
            assert gear != self._forbidden, "a masked action was taken"
        observation, info = self._observe()
        return observation, self.np_random.normal(), self.np_random.random() < 0.15, False, info

    def _observe(self):
        self._forbidden = self.np_random.integers(-1, 2)
        mask = np.arange(-1, 2) != self._forbidden
        masks = {Dict: {"action_mask": {"gear": mask}}, Discrete: {"action_mask": mask}, Box: {}}
        return self.observation_space.sample(), masks[type(self.action_space)]


class OwnEncoder(eqx.Module):
    layer: eqx.nn.Linear

    def __init__(self, space, key):
        self.layer = eqx.nn.Linear(space.shape[0], 5, key=key)

    def __call__(self, observation):
        return jax.nn.tanh(self.layer(observation))
