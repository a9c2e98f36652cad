"""Twin delayed DDPG (Fujimoto et al. 2018, arXiv:1802.09477, algorithm 1)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Decision, State, Update
from paceline.agents.continuous_q import ContinuousQAgent, Lane, Parts
from paceline.agents.off_policy import Statistics, Transitions
from paceline.core import actions
from paceline.core.schedules import Schedule, current
from paceline.core.settings import NonNegative, Positive, Size, setting
from paceline.core.types import Clock, Spec, TimeStep, Unroll
from paceline.exploration.noise import Explorer, GaussianNoise, Head, OrnsteinUhlenbeckNoise
from paceline.exploration.parameter_noise import ParameterNoise, adapt_scale
from paceline.maths.distributions import continuous_action
from paceline.maths.moments import weighted_mean
from paceline.maths.random import normal
from paceline.networks.q_networks import Critics, Network, SquashedHead


@dataclass(frozen=True, kw_only=True)
class TD3(ContinuousQAgent):
    default_steps: ClassVar[int] = 50_000

    policy_delay: Size = setting(2, "critic updates for each of the actor and the targets")
    target_noise: NonNegative = setting(0.2, "deviation of the noise on target actions")
    target_noise_clip: NonNegative = setting(0.5, "limit of that noise")
    exploration: Literal["gaussian", "ou", "parameter"] = setting(
        "gaussian", "gaussian, ou or parameter"
    )
    noise: Schedule = setting(0.1, "size of the exploration noise, in half-ranges of the action")
    ou_time_step: Positive = setting(1.0, "smaller makes ou noise drift more slowly")

    @property
    def noisy(self) -> bool:
        return self.exploration == "parameter"

    @property
    def explorer(self) -> Explorer:
        if self.exploration == "ou":
            return OrnsteinUhlenbeckNoise(self.ou_time_step)
        return ParameterNoise() if self.noisy else GaussianNoise()

    def init(self, spec: Spec, key: Array) -> State:
        dimensions = actions.require_bounded_box(spec.action_space, type(self).__name__)
        torso_key, head_key, critic_key = jax.random.split(key, 3)
        torso = self.build_torso(spec.observation_space, torso_key)
        layers = self.build_mlp(torso.width, dimensions, head_key, layer_norm=self.noisy)
        actor = Network(torso, SquashedHead(layers))
        weights = Parts(actor, Critics(spec, self, self.critics, critic_key))
        optimizers = Parts(self.optimizer.init(actor), self.optimizer.init(weights.critic))
        return State(weights, optimizers, weights, Statistics.initial())

    def greedy(self, actor: Network, features: Array) -> Array:
        return actor.head(features)

    def begin(self, state: State, lanes: int) -> Lane:
        noise = self.explorer.begin(state.weights.actor.head, lanes)
        return super().begin(state, lanes)._replace(noise=noise)

    def act(
        self, state: State, lane: Lane, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        memory, features = self.perceive(state, lane, step)
        head, noise = state.weights.actor.head, lane.noise
        if explore:
            noise_key, warmup_key = jax.random.split(key)
            scale = state.statistics.noise_scale if self.noisy else current(self.noise, clock)
            action, noise = self.explorer(head, features.actor, noise, step.first, scale, noise_key)
            # The critic must learn about the action that was taken, so clip before storing.
            action = self.random_in_warmup(action.clip(-1, 1), warmup_key, clock)
        else:
            action = head(features.actor)
        return Decision(continuous_action(action), Lane(memory, noise), lane.memory)

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        batch = Transitions(self, unroll)
        smoothing_key, noise_key = jax.random.split(key)

        target_actor = state.targets.actor
        action = target_actor.head(batch.later_features(target_actor.torso, batch.extras.actor))
        if self.target_noise:
            smoothing = self.target_noise * normal(smoothing_key, action.shape)
            action += smoothing.clip(-self.target_noise_clip, self.target_noise_clip)
        targets = batch.targets(self.later_value(state, batch, action.clip(-1, 1)))
        critic = self.fit_critics(state, batch, targets, clock)

        updates, scale = state.statistics.updates + 1, state.statistics.noise_scale
        metrics = critic.metrics | {"noise_scale": current(self.noise, clock)}
        if self.noisy:
            scale = metrics["noise_scale"] = self.adapt_noise(state, batch, noise_key, clock)
        state = State(
            state.weights._replace(critic=critic.descent.weights),
            state.optimizer._replace(critic=critic.descent.optimizer),
            state.targets,
            Statistics(updates, scale),
        )

        def improve_actor(state: State) -> State:
            def loss(actor: Network) -> tuple[Array, None]:
                action = actor.head(batch.features(actor.torso, batch.extras.actor))
                value = state.weights.critic(critic.features, action)[0]
                return -weighted_mean(value, batch.weight), None

            actor, optimizer = state.weights.actor, state.optimizer.actor
            step = self.actor_optimizer.descend(loss, actor, optimizer, clock)
            weights = state.weights._replace(actor=step.weights)
            optimizers = state.optimizer._replace(actor=step.optimizer)
            return State(weights, optimizers, self.follow(state.targets, weights), state.statistics)

        due = updates % self.policy_delay == 0
        return Update(jax.lax.cond(due, improve_actor, lambda s: s, state), metrics, critic.errors)

    def adapt_noise(self, state: State, batch: Transitions, key: Array, clock: Clock) -> Array:
        """Aim for the distance that action noise would make (Plappert et al., appendix C.2)."""
        actor = state.weights.actor

        def distance(disturbed: Head) -> Array:
            features = batch.features(actor.torso, batch.extras.actor)
            squares = ((disturbed(features) - actor.head(features)) ** 2).mean(axis=-1)
            return jnp.sqrt(weighted_mean(squares, batch.weight))

        updates, scale = state.statistics
        return adapt_scale(scale, actor.head, distance, current(self.noise, clock), updates, key)
