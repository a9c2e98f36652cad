"""JAX twins of the small Gymnasium environments."""

import jax
import jax.numpy as jnp

from tests.envs import toys


class Count:
    observation_space = toys.Count.observation_space
    action_space = toys.Count.action_space

    def __init__(self, length=3, reward=1.0):
        self.length, self.reward = length, reward

    def reset(self, key):
        return 0, self.observe(0, key)

    def step(self, count, action, key):
        count += 1
        return count, self.observe(count, key), self.reward, count == self.length, False

    def observe(self, count, key):
        return jnp.full(self.observation_space.shape, count, jnp.float32)


class Walk(Count):
    def reset(self, key):
        return (0, 0), self.observe(0, key)

    def step(self, state, action, key):
        place, age = state[0] + 2 * action - 1, state[1] + 1
        return (place, age), self.observe(place, key), place, abs(place) == 2, age == 5


class Draw(Count):
    def observe(self, count, key):
        return jax.random.uniform(key, (1,))


class Shuffled(Count):
    observation_space = toys.Shuffled.observation_space

    def observe(self, count, key):
        return {"b": jnp.full(1, -count), "a": jnp.full(1, count)}


class Masked(Count):
    action_space = toys.Masked.action_space

    def action_masks(self, count):
        return jnp.arange(4) == count


class Failing(Count):
    """Its reward is NaN on the second step of about every third episode, or of them all."""

    def __init__(self, chance=0.3):
        super().__init__()
        self.chance = chance

    def step(self, count, action, key):
        count, observation, _, *flags = super().step(count, action, key)
        fails = (count == 2) & jax.random.bernoulli(key, self.chance)
        return count, observation, jnp.where(fails, jnp.nan, 1.0), *flags
