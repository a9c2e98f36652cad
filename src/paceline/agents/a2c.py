"""Advantage actor-critic: the synchronous form of Mnih et al. 2016 (arXiv:1602.01783), with GAE.

With `rollout=1` it is one-step actor-critic.
"""

from dataclasses import dataclass

import jax
from jax import Array

from paceline.agents.agent import State, Update
from paceline.agents.on_policy import OnPolicyAgent
from paceline.agents.optimizer import Optimizer, rmsprop
from paceline.core.schedules import Linear, Schedule
from paceline.core.settings import Fraction, Size, setting
from paceline.core.types import Clock, Metrics, Unroll
from paceline.maths.returns import generalized_advantages
from paceline.networks.actor_critic import ActorCritic


@dataclass(frozen=True, kw_only=True)
class A2C(OnPolicyAgent):
    learning_rate: Schedule = Linear(7e-4, 0.0)
    rollout: Size = 8
    gae_lambda: Fraction = setting(0.95, "how far advantages look past one step")

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm, rmsprop(1e-5))

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        def loss(network: ActorCritic) -> tuple[Array, Metrics]:
            policy, values = self.evaluate(network, unroll)
            log_probs = policy.log_prob(unroll.actions)
            targets, advantages = jax.lax.stop_gradient(self.estimate(unroll, log_probs, values))
            objective = log_probs * advantages
            return self.combine(objective, policy, values[:-1], targets, unroll.weight, clock)

        step = self.optimizer.descend(loss, state.weights, state.optimizer, clock)
        metrics = step.found | {"grad_norm": step.grad_norm}
        return Update(State(step.weights, step.optimizer), metrics)

    def estimate(self, unroll: Unroll, log_probs: Array, values: Array) -> tuple[Array, Array]:
        """The critic's targets and the policy's advantages."""
        advantages = generalized_advantages(unroll.steps, values, self.gamma, self.gae_lambda)
        return values[:-1] + advantages, advantages
