"""A VectorEnv gives the same episodes in every autoreset mode."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import paceline as pl

every_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.value)


class CutShort(gym.Env):
    """Either cut off at once in B, having started in A; or in B for two steps. Each step pays 1.

    Starts in C end for nothing, so a bootstrap from the next episode's start would fall short.
    """

    observation_space = Discrete(3)
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.age = self.np_random.integers(3), 0
        return self.place, self._info()

    def step(self, action):
        assert action != self.forbidden
        self.age += 1
        if self.place == 2:
            return 2, 0.0, True, False, {}
        return 1, 1.0, False, bool(self.place == 0 or self.age == 2), self._info()

    def _info(self):
        self.forbidden = self.np_random.integers(3)
        return {"action_mask": np.arange(3) != self.forbidden}


class Three(gym.Env):
    observation_space, action_space = Box(0, 3, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = np.zeros(1, np.float32)
        return self.count, {}

    def step(self, action):
        self.count = self.count + 1
        return self.count, 1.0, bool(self.count[0] == 3), False, {}


@every_mode
def test_every_episode_has_its_own_return_and_length(mode):
    env = SyncVectorEnv([Three] * 3, autoreset_mode=mode)
    run = pl.train(env, pl.A2C(hidden=(), rollout=4), steps=90, quiet=True)
    episodes = [json.loads(line) for line in (run.path / "episodes.jsonl").read_text().splitlines()]
    assert len(episodes) == run.episodes == run.steps // 3
    assert {(episode["return"], episode["length"]) for episode in episodes} == {(3, 3)}
    played = pl.evaluate(run, env, episodes=5)
    assert played.returns == played.lengths == [3] * 5


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.DISABLED])
def test_a_cut_episode_bootstraps_from_its_final_observation_and_masks_hold(mode):
    env = SyncVectorEnv([CutShort] * 4, autoreset_mode=mode)
    agent = pl.A2C(hidden=(), rollout=2, gamma=0.5, learning_rate=pl.Linear(0.05, 0.0))
    policy = pl.train(env, agent, steps=4000, save=False, quiet=True).policy
    assert [policy.value(place) for place in range(3)] == pytest.approx([2, 2, 0], abs=0.1)
