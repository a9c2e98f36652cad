"""A sound environment, and one with each mistake."""

import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text


class Sound(gym.Env):
    observation_space, action_space = Box(0, 1, (2,)), Discrete(2)

    def __init__(self, limit=10):
        self.limit = limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), float(action), False, self.count == self.limit, {}

    def observe(self):
        return self.np_random.random(2, np.float32)


def observing(function, space=Sound.observation_space):
    return type("Observing", (Sound,), {"observe": function, "observation_space": space})


def stepping(change):
    return type("Stepping", (Sound,), {"step": lambda self, a: change(self, *Sound.step(self, a))})


Outside = observing(lambda self: np.float32([0, self.count / 6]))
OutsideNested = observing(lambda self: {"cell": self.count}, Dict(cell=Discrete(5)))
Doubles = observing(lambda self: self.np_random.random(2))
DoublesAtTheEnd = observing(lambda self: np.zeros(2, float if self.count == 10 else np.float32))
NotANumber = observing(lambda self: np.float32([0, np.nan if self.count == 4 else 0]))
Misshapen = observing(lambda self: np.zeros(3, np.float32))
Wordy = observing(lambda self: "a", Text(3))
GlobalDraws = observing(lambda self: np.random.random(2).astype(np.float32))
InfiniteReward = stepping(lambda self, seen, _, *rest: (seen, np.inf, *rest))
FourValues = stepping(lambda self, seen, reward, _, done, info: (seen, reward, done, info))
Swapped = stepping(lambda self, seen, _, ended, *rest: (seen, ended, 0.5, *rest))
Raising = stepping(lambda self, *outcome: 1 / 0)
Stuck = stepping(lambda self, *outcome: time.sleep(1_000))
Slow = stepping(lambda self, *outcome: time.sleep(0.02) or outcome)
LimitAsEnd = stepping(lambda self, seen, reward, _, cut, info: (seen, reward, cut, False, info))


class OldReset(Sound):
    def reset(self):
        return self.observe()


class DropsSeed(Sound):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class FixedSeed(Sound):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=7)


class OwnGenerator(Sound):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(0)

    def observe(self):
        return self.generator.random(2, np.float32)


class SeedsOnlyOnce(Sound):
    """Every reset but the first gets None, and so a generator that nothing has seeded."""

    def reset(self, *, seed=None, options=None):
        self.np_random = np.random.default_rng(seed)
        return super().reset()


class NoWayOut(Sound):
    def action_masks(self):
        return [self.count < 3] * 2


class Replayable(Sound):
    metadata = {"replayable": True}  # noqa: RUF012


class CarriesOver(Replayable):
    episodes = 0

    def step(self, action):
        observation, _, *rest = super().step(action)
        self.episodes += rest[1]
        return observation, float(self.episodes), *rest


class Halving(gym.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        observation /= 2
        return observation, *rest


class Skipping(gym.Wrapper):
    def step(self, action):
        outcome = self.env.step(action)
        return outcome if outcome[3] else self.env.step(action)


class Bonus(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(int(action))
        return observation, reward + 1, *rest


class JaxSound:
    observation_space, action_space = Box(0, 1, (2,)), Discrete(2)
    max_episode_steps = 10

    def reset(self, key):
        return 0, jax.random.uniform(key, (2,))

    def step(self, count, action, key):
        return count + 1, jax.random.uniform(key, (2,)), 1.0, False, False


class JaxFlawed(JaxSound):
    observation_space = Box(0, 5, (2,), np.int32)

    def step(self, count, action, key):
        return count + 1, jnp.full(2, count + 1.0), 1.0, False, False


class JaxMasked(JaxSound):
    def action_masks(self, count):
        return jnp.arange(2) == count % 2

    def step(self, count, action, key):
        reward = jnp.where(action == count % 2, 1.0, jnp.nan)
        return count + 1, [0.5, 0.5], reward, False, False


class JaxGlobalDraws(JaxSound):
    def reset(self, key):
        return 0, np.random.random(2)


class JaxBranching(JaxSound):
    def step(self, count, action, key):
        return super().step(count + 1 if action else count, action, key)


class JaxFourValues(JaxSound):
    def step(self, count, action, key):
        return super().step(count, action, key)[:4]
