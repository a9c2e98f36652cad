"""What SAC and TD3 share: an actor for Box actions, and critics that it climbs."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import optax
from jax import Array

from paceline.agents.agent import State
from paceline.agents.off_policy import ReplayAgent, Transitions
from paceline.agents.optimizer import Descent, Optimizer
from paceline.core.schedules import Schedule
from paceline.core.settings import Fraction, Size, setting
from paceline.core.types import Clock, Metrics, PyTree, TimeStep
from paceline.maths.moments import weighted_mean
from paceline.networks.q_networks import Critics, Network


class Parts(NamedTuple):
    """The weights, and likewise their optimisers, their targets and their memories."""

    actor: Any = None
    critic: Any = None
    log_temperature: Any = None


class Lane(NamedTuple):
    memory: Parts
    noise: PyTree = None


class CriticStep(NamedTuple):
    descent: Descent
    features: Array
    errors: Array
    metrics: Metrics


@dataclass(frozen=True, kw_only=True)
class ContinuousQAgent(ReplayAgent):
    hidden: tuple[Size, ...] = (256, 256)
    learning_rate: Schedule = 1e-3
    actor_learning_rate: Schedule | None = setting(None, "the actor's step size, if it differs")
    critics: Size = setting(2, "value estimates, of which targets take the lowest")
    tau: Fraction = setting(0.005, "how far target networks move in each update")

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm)

    @property
    def actor_optimizer(self) -> Optimizer:
        rate = self.learning_rate if self.actor_learning_rate is None else self.actor_learning_rate
        return Optimizer(rate, self.max_grad_norm)

    @abstractmethod
    def greedy(self, actor: Network, features: Array) -> Array: ...

    def begin(self, state: State, lanes: int) -> Lane:
        actor, critic, _ = state.weights
        return Lane(Parts(actor.torso.begin(lanes), critic.torso.begin(lanes)))

    def perceive(self, state: State, lane: Lane, step: TimeStep) -> tuple[Parts, Parts]:
        """Both memories after a row, and both torsos' features. Replay needs the critic's too."""
        actor_memory, actor_features = state.weights.actor.torso.step(lane.memory.actor, step)
        critic_memory, critic_features = state.weights.critic.torso.step(lane.memory.critic, step)
        return Parts(actor_memory, critic_memory), Parts(actor_features, critic_features)

    def value(self, state: State, lane: Lane, step: TimeStep) -> Array:
        _, features = self.perceive(state, lane, step)
        action = self.greedy(state.weights.actor, features.actor)
        return state.weights.critic(features.critic, action).min(axis=0)

    def later_value(self, state: State, batch: Transitions, action: Array) -> Array:
        """The most cautious of the target critics' values for an action on the bootstrap rows."""
        critic = state.targets.critic
        return critic(batch.later_features(critic.torso, batch.extras.critic), action).min(axis=0)

    def fit_critics(
        self, state: State, batch: Transitions, targets: Array, clock: Clock
    ) -> CriticStep:
        def loss(critic: Critics) -> tuple[Array, tuple[Array, ...]]:
            features = batch.features(critic.torso, batch.extras.critic)
            errors = critic(features, batch.actions.continuous) - targets[None]
            mean = weighted_mean((errors**2).sum(axis=0) / 2, batch.weight)
            return mean, (mean, features, errors)

        step = self.optimizer.descend(loss, state.weights.critic, state.optimizer.critic, clock)
        mean_loss, features, errors = step.found
        metrics = {
            "q_loss": mean_loss,
            "q_mean": weighted_mean(errors[0] + targets, batch.weight),
            "grad_norm": step.grad_norm,
        }
        return CriticStep(step, features, abs(errors).mean(axis=0) * (batch.weight > 0), metrics)

    def follow(self, targets: PyTree, weights: PyTree) -> PyTree:
        return optax.incremental_update(weights, targets, self.tau)
