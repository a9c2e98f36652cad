"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv:1812.05905)."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Decision, State, Update
from paceline.agents.continuous_q import ContinuousQAgent, Lane, Parts
from paceline.agents.off_policy import Transitions
from paceline.core import actions
from paceline.core.settings import NonNegative, Positive, setting
from paceline.core.types import Clock, Spec, TimeStep, Unroll
from paceline.maths.distributions import continuous_action, squashed_gaussian
from paceline.maths.moments import weighted_mean
from paceline.maths.random import normal
from paceline.networks.q_networks import Critics, Network


@dataclass(frozen=True, kw_only=True)
class SAC(ContinuousQAgent):
    default_steps: ClassVar[int] = 50_000

    temperature: Positive = setting(0.2, "starting weight of the policy's entropy")
    tune_temperature: bool = setting(True, "adjust it to hold the entropy at its target")
    entropy_deficit: NonNegative = setting(1.0, "the target is minus this per action dimension")

    def init(self, spec: Spec, key: Array) -> State:
        dimensions = actions.require_bounded_box(spec.action_space, "SAC")
        torso_key, head_key, critic_key = jax.random.split(key, 3)
        torso = self.build_torso(spec.observation_space, torso_key)
        weights = Parts(
            actor=Network(torso, self.build_mlp(torso.width, 2 * dimensions, head_key)),
            critic=Critics(spec, self, self.critics, critic_key),
            log_temperature=jnp.log(jnp.float32(self.temperature)),
        )
        optimizers = Parts(*(self.optimizer.init(part) for part in weights))
        return State(weights, optimizers, Parts(critic=weights.critic))

    def greedy(self, actor: Network, features: Array) -> Array:
        return jnp.tanh(jnp.split(actor.head(features), 2, axis=-1)[0])

    def sample(self, actor: Network, features: Array, key: Array) -> tuple[Array, Array]:
        """An action that gradients flow through, and its log-density."""
        mean, log_std = jnp.split(actor.head(features), 2, axis=-1)
        return squashed_gaussian(mean, log_std.clip(-20, 2), normal(key, mean.shape))

    def act(
        self, state: State, lane: Lane, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        memory, features = self.perceive(state, lane, step)
        if explore:
            policy_key, warmup_key = jax.random.split(key)
            action, _ = self.sample(state.weights.actor, features.actor, policy_key)
            action = self.random_in_warmup(action, warmup_key, clock)
        else:
            action = self.greedy(state.weights.actor, features.actor)
        return Decision(continuous_action(action), Lane(memory), lane.memory)

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        batch = Transitions(self, unroll)
        weights, optimizers = state.weights, state.optimizer
        later_key, actor_key = jax.random.split(key)
        temperature = jnp.exp(weights.log_temperature)

        # The critics: equations 3 and 5.
        later_features = batch.later_features(weights.actor.torso, batch.extras.actor)
        later_action, later_log_prob = self.sample(weights.actor, later_features, later_key)
        soft_value = self.later_value(state, batch, later_action) - temperature * later_log_prob
        critic = self.fit_critics(state, batch, batch.targets(soft_value), clock)

        # The actor: equation 9.
        def actor_loss(actor: Network) -> tuple[Array, tuple[Array, Array]]:
            features = batch.features(actor.torso, batch.extras.actor)
            action, log_prob = self.sample(actor, features, actor_key)
            value = critic.descent.weights(critic.features, action).min(axis=0)
            loss = weighted_mean(temperature * log_prob - value, batch.weight)
            return loss, (loss, -weighted_mean(log_prob, batch.weight))

        actor = self.actor_optimizer.descend(actor_loss, weights.actor, optimizers.actor, clock)
        policy_loss, entropy = actor.found

        # The temperature: equation 18, on its logarithm.
        target_entropy = -self.entropy_deficit * later_action.shape[-1]
        surplus = (entropy - target_entropy) * self.tune_temperature
        heat = self.optimizer.descend(
            lambda log_temperature: (log_temperature * surplus, None),
            weights.log_temperature,
            optimizers.log_temperature,
            clock,
        )

        steps = (actor, critic.descent, heat)
        state = State(
            Parts(*(step.weights for step in steps)),
            Parts(*(step.optimizer for step in steps)),
            Parts(critic=self.follow(state.targets.critic, critic.descent.weights)),
        )
        metrics = {"policy_loss": policy_loss, "entropy": entropy, "temperature": temperature}
        return Update(state, critic.metrics | metrics, critic.errors)
