"""The manager and the worker of FeUdal Networks (Vezhnevets et al. 2017, section 3.1)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import Spec, TimeStep
from paceline.maths.distributions import ActionDistribution
from paceline.maths.trees import zero_where
from paceline.networks.encoder import Encoder
from paceline.networks.layers import MLP, RELU_GAIN, Dense
from paceline.networks.memory import LSTM
from paceline.networks.torso import NetworkSettings


def unit(vectors: Array) -> Array:
    """Vectors scaled to length 1. The zero vector stays as it is, with a finite gradient."""
    return vectors * jax.lax.rsqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-12)


class DilatedLSTM(eqx.Module):
    """`radius` memories that share one LSTM and take turns, pooled over a full round (4.1)."""

    lstm: LSTM
    radius: int = eqx.field(static=True)

    def begin(self, lanes: int) -> Array:
        return self.lstm.begin(lanes)[:, None].repeat(self.radius, axis=1)

    def __call__(self, cores: Array, inputs: Array, first: Array) -> tuple[Array, Array]:
        def row(cores: Array, data: tuple[Array, Array]) -> tuple[Array, Array]:
            projected, starts = data
            cores = zero_where(starts, cores)
            # The memories stand in a queue, so the one at the front has waited `radius` rows.
            core, _ = self.lstm.advance(cores[:, 0], projected)
            cores = jnp.concatenate([cores[:, 1:], core[:, None]], axis=1)
            return cores, cores[..., : self.lstm.width].mean(axis=1)

        rows = (self.lstm.from_input(inputs), first)
        return jax.lax.scan(row, cores, rows, unroll=len(first) == 1)


class Direction(NamedTuple):
    states: Array  # s, in the manager's own space
    goals: Array  # g, of length 1
    values: Array


class Manager(eqx.Module):
    space: Dense
    memory: DilatedLSTM
    goal: Dense
    critic: Dense

    def __init__(self, inputs: int, width: int, horizon: int, key: Array) -> None:
        keys = jax.random.split(key, 4)
        self.space = Dense(inputs, width, keys[0], RELU_GAIN)
        self.memory = DilatedLSTM(LSTM(width, width, keys[1]), horizon)
        self.goal = Dense(2 * width, width, keys[2], gain=1.0)
        self.critic = Dense(2 * width, 1, keys[3], gain=0.1)

    def __call__(self, cores: Array, percepts: Array, first: Array) -> tuple[Array, Direction]:
        states = jax.nn.relu(self.space(percepts))
        cores, pooled = self.memory(cores, states, first)
        # Pooling blurs the present, so the heads also see the state itself.
        features = jnp.concatenate([pooled, states], axis=-1)
        return cores, Direction(states, unit(self.goal(features)), self.critic(features)[..., 0])


class Conduct(NamedTuple):
    policy: ActionDistribution
    extrinsic_values: Array
    intrinsic_values: Array


class Worker(eqx.Module):
    memory: LSTM
    embeddings: Dense  # U, one row of width k for each action
    projection: Array  # phi. It has no bias, so the worker cannot ignore its goals.
    critics: MLP

    def __init__(self, inputs: int, width: int, actions: int, embedding: int, key: Array) -> None:
        keys = jax.random.split(key, 4)
        self.memory = LSTM(inputs, width, keys[0])
        self.embeddings = Dense(width, actions * embedding, keys[1], gain=0.1)
        self.projection = jax.nn.initializers.orthogonal()(keys[2], (width, embedding))
        self.critics = MLP((width + width, width, 2), "tanh", keys[3], output_gain=0.1)

    def __call__(
        self, memory: Array, percepts: Array, goals: Array, steps: TimeStep
    ) -> tuple[Array, Conduct]:
        """`goals` is the sum of the last c goals on each row (equations 4 to 6)."""
        memory, features = self.memory(memory, percepts, steps.first)
        wish = goals @ self.projection
        embeddings = self.embeddings(features).reshape(*wish.shape[:-1], -1, wish.shape[-1])
        logits = (embeddings * wish[..., None, :]).sum(axis=-1)
        policy = ActionDistribution.build(logits, jnp.zeros(0), logits.shape[-1:], steps.mask)
        values = self.critics(jnp.concatenate([features, unit(goals)], axis=-1))
        return memory, Conduct(policy, values[..., 0], values[..., 1])


class FeudalNetwork(eqx.Module):
    encoder: Encoder
    perception: MLP
    manager: Manager
    worker: Worker

    def __init__(
        self,
        spec: Spec,
        settings: NetworkSettings,
        actions: int,
        horizon: int,
        embedding: int,
        key: Array,
    ) -> None:
        keys, width = jax.random.split(key, 4), settings.memory_size
        self.encoder = settings.build_encoder(spec.observation_space, keys[0])
        self.perception = settings.build_mlp(self.encoder.width, width, keys[1], output_gain=1.0)
        self.manager = Manager(width, width, horizon, keys[2])
        self.worker = Worker(width, width, actions, embedding, keys[3])

    def perceive(self, steps: TimeStep) -> Array:
        return self.perception(self.encoder(steps.observation))
