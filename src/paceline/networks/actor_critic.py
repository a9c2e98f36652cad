"""A stochastic policy for any action space, beside a state-value critic."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from gymnasium import Space
from jax import Array

from paceline.core import actions
from paceline.core.types import Spec, TimeStep
from paceline.maths.distributions import ActionDistribution
from paceline.networks.encoder import Encoder
from paceline.networks.layers import MLP
from paceline.networks.memory import Cell, remember
from paceline.networks.torso import NetworkSettings, Torso


class Actor(eqx.Module):
    torso: Torso
    head: MLP
    log_std: Array
    counts: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self, torso: Torso, space: Space, settings: NetworkSettings, std: float, key: Array
    ) -> None:
        self.torso = torso
        self.counts = actions.choice_counts(space)
        self.log_std = jnp.log(jnp.full(actions.dimensions(space), std, jnp.float32))
        outputs = sum(self.counts) + len(self.log_std)
        # A small last layer starts the policy near uniform, whatever it sees.
        self.head = settings.build_mlp(torso.width, outputs, key, output_gain=0.01)

    def __call__(self, memory: Any, steps: TimeStep) -> tuple[Any, ActionDistribution]:
        return self.from_encoded(memory, self.torso.encoder(steps.observation), steps)

    def from_encoded(
        self, memory: Any, encoded: Array, steps: TimeStep
    ) -> tuple[Any, ActionDistribution]:
        memory, features = remember(self.torso.cell, memory, encoded, steps.first)
        outputs = self.head(features)
        return memory, ActionDistribution.build(outputs, self.log_std, self.counts, steps.mask)


class Critic(eqx.Module):
    encoder: Encoder | None  # None where it reads through the actor's
    cell: Cell | None
    head: MLP


class Memories(NamedTuple):
    actor: Any
    critic: Any


class ActorCritic(eqx.Module):
    actor: Actor
    critic: Critic

    def __init__(
        self, spec: Spec, settings: NetworkSettings, std: float, share_encoder: bool, key: Array
    ) -> None:
        keys = jax.random.split(key, 5)
        torso = settings.build_torso(spec.observation_space, keys[0])
        self.actor = Actor(torso, spec.action_space, settings, std, keys[1])
        self.critic = Critic(
            None if share_encoder else settings.build_encoder(spec.observation_space, keys[2]),
            settings.build_cell(torso.encoder.width, keys[3]),
            settings.build_mlp(torso.width, 1, keys[4], output_gain=1.0),
        )

    @property
    def shares_weights(self) -> bool:
        return self.critic.encoder is None and bool(jax.tree.leaves(self.actor.torso.encoder))

    def begin(self, lanes: int) -> Memories:
        return Memories(self.actor.torso.begin(lanes), self.actor.torso.begin(lanes))

    def __call__(
        self, memory: Memories, steps: TimeStep
    ) -> tuple[Memories, ActionDistribution, Array]:
        """The memory after time-major rows, and the policy and the value on each."""
        encoded = self.actor.torso.encoder(steps.observation)
        actor_memory, policy = self.actor.from_encoded(memory.actor, encoded, steps)
        if self.critic.encoder is not None:
            encoded = self.critic.encoder(steps.observation)
        critic_memory, features = remember(self.critic.cell, memory.critic, encoded, steps.first)
        return Memories(actor_memory, critic_memory), policy, self.critic.head(features)[..., 0]
