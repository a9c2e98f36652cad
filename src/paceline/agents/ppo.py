"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import State, Update
from paceline.agents.halves import in_halves
from paceline.agents.minibatches import Minibatches
from paceline.agents.on_policy import Extras, OnPolicyAgent
from paceline.core.schedules import Linear, Schedule, current
from paceline.core.settings import Fraction, Positive, Size, setting
from paceline.core.types import Action, Clock, Metrics, PyTree, TimeStep, Unroll
from paceline.maths.moments import explained_variance, standardize, weighted_mean
from paceline.maths.returns import generalized_advantages
from paceline.maths.trees import index
from paceline.networks.actor_critic import ActorCritic


class Rows(NamedTuple):
    steps: TimeStep
    actions: Action
    extras: Extras
    advantages: Array
    targets: Array


@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicyAgent):
    max_lag: ClassVar[int] = 2  # the ratio is to the policy that acted, and the clip bounds it

    learning_rate: Schedule = Linear(1e-3, 0.0)
    rollout: Size = 256
    initial_std: Positive = 0.5
    gae_lambda: Fraction = setting(0.98, "how far advantages look past one step")
    epochs: Size = setting(5, "passes over each rollout")
    batch_size: Size = setting(256, "rows per gradient step")
    clip: Schedule = setting(0.2, "how far the probability ratio may move from 1")
    sequence: Size = setting(32, "with memory: consecutive rows that gradients flow through")

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        _, values = self.evaluate(state.weights, unroll)
        advantages = generalized_advantages(unroll.steps, values, self.gamma, self.gae_lambda)
        targets = values[:-1] + advantages
        rows = Rows(
            index(unroll.steps, slice(-1)),
            unroll.actions,
            unroll.extras,
            standardize(advantages, unroll.weight),
            targets,
        )

        passes = Minibatches(self.epochs, self.batch_size, self.sequence if self.memory else 1)

        def train(state: State, whole: Callable[[PyTree], ActorCritic]) -> tuple[State, Metrics]:
            def learn(state: State, rows: Rows, weight: Array) -> tuple[State, Metrics]:
                step = self.optimizer.descend(
                    lambda weights: self.loss(whole(weights), rows, weight, clock),
                    state.weights,
                    state.optimizer,
                    clock,
                )
                metrics = step.found | {"grad_norm": step.grad_norm}
                return State(step.weights, step.optimizer), metrics

            return passes.run(learn, state, rows, unroll.weight, key)

        if state.weights.shares_weights or type(self).loss is not PPO.loss:  # which may join them
            state, metrics = train(state, lambda network: network)
        else:
            state, metrics = in_halves(train, state, self.epochs * unroll.weight.size)
        # Before the passes, which fit the critic to these very targets.
        metrics["explained_variance"] = explained_variance(values[:-1], targets, unroll.weight)
        return Update(state, metrics)

    def loss(
        self, network: ActorCritic, rows: Rows, weight: Array, clock: Clock
    ) -> tuple[Array, Metrics]:
        """The clipped objective of equation 7, within the combined loss of equation 9."""
        _, policy, values = network(index(rows.extras.memory, 0), rows.steps)
        # Capped, because exp can overflow on a row that the clip has already given up on.
        log_ratio = jnp.minimum(policy.log_prob(rows.actions) - rows.extras.log_prob, 20)
        ratio, clip = jnp.exp(log_ratio), current(self.clip, clock)
        clipped = ratio.clip(1 - clip, 1 + clip)
        objective = jnp.minimum(ratio * rows.advantages, clipped * rows.advantages)
        loss, metrics = self.combine(objective, policy, values, rows.targets, weight, clock)
        return loss, metrics | {
            "kl": weighted_mean(ratio - 1 - log_ratio, weight),
            "clip_fraction": weighted_mean(ratio != clipped, weight),
        }
