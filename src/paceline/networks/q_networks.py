"""Networks for the algorithms that learn action values."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.core import actions
from paceline.core.types import Spec
from paceline.networks.layers import MLP
from paceline.networks.torso import NetworkSettings, Torso


class Network(eqx.Module):
    """A torso, and a head that turns its features into outputs."""

    torso: Torso
    head: Any


class DuelingHead(eqx.Module):
    """Q = V + A - mean(A), each from a stream of its own (Wang et al. 2016, equation 9)."""

    value: MLP
    advantage: MLP

    def __call__(self, features: Array) -> Array:
        advantages = self.advantage(features)
        return self.value(features) + advantages - advantages.mean(axis=-1, keepdims=True)

    @property
    def outputs(self) -> int:
        return self.advantage.outputs


class SquashedHead(eqx.Module):
    layers: MLP

    def __call__(self, features: Array) -> Array:
        return jnp.tanh(self.layers(features))

    @property
    def outputs(self) -> int:
        return self.layers.outputs


class Critics(eqx.Module):
    """Several estimates of the value of a continuous action, over one torso."""

    torso: Torso
    heads: tuple[MLP, ...]

    def __init__(self, spec: Spec, settings: NetworkSettings, count: int, key: Array) -> None:
        keys = jax.random.split(key, count + 1)
        self.torso = settings.build_torso(spec.observation_space, keys[count])
        inputs = self.torso.width + actions.dimensions(spec.action_space)
        self.heads = tuple(settings.build_mlp(inputs, 1, keys[i]) for i in range(count))

    def __call__(self, features: Array, action: Array) -> Array:
        """The estimates, along a new first axis."""
        inputs = jnp.concatenate([features, action], axis=-1)
        return jnp.stack([head(inputs)[..., 0] for head in self.heads])
