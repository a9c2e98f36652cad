"""A network of your own: an encoder for an observation that is a set.

A forager sees a list of berries, whose order means nothing. The default encoder flattens the list,
so it must learn each place in it anew. This one passes every berry through the same layers and
pools the results. Run this file, or:

    paceline train custom_encoder.py:Forage --encoder custom_encoder.py:SetEncoder
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from gymnasium.spaces import Box
from jax import Array

import paceline as pl

BERRIES, SPEED, REACH = 8, 0.1, 0.1


class SetEncoder(eqx.Module):
    """Built from the observation space and a key, and called on one observation."""

    member: eqx.nn.MLP

    def __init__(self, space: Box, key: Array) -> None:
        self.member = eqx.nn.MLP(space.shape[-1], 16, width_size=16, depth=1, key=key)

    def __call__(self, observation: Array) -> Array:
        return jax.vmap(self.member)(observation).max(axis=0)


class Forage:
    """A JAX environment. Its state, which it shows, is the way from the forager to each berry."""

    observation_space, action_space = Box(-jnp.inf, jnp.inf, (BERRIES, 2)), Box(-1, 1, (2,))
    max_episode_steps = 50

    def reset(self, key: Array) -> tuple[Array, Array]:
        berries = jax.random.uniform(key, (BERRIES, 2), minval=-1)
        return berries, berries

    def step(self, berries: Array, action: Array, key: Array) -> tuple:
        berries -= SPEED * action[None]
        eaten = jnp.linalg.norm(berries, axis=1) < REACH
        berries = jnp.where(eaten[:, None], self.reset(key)[0], berries)  # others grow
        return berries, berries, eaten.sum(), False, False


if __name__ == "__main__":
    # Normalising would keep statistics for each place in the list, and so tell them apart.
    agent = pl.PPO(encoder=SetEncoder, normalize=False, gamma=0.9, epochs=4, learning_rate=3e-3)
    run = pl.train(Forage(), agent, steps=150_000)
    policy = pl.load(run.path, encoder=SetEncoder)  # a run never imports code, so it is named again
    print(f"Mean return: {pl.evaluate(policy, Forage(), episodes=100).mean:.1f}")
