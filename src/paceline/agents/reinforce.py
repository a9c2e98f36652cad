"""REINFORCE (Williams 1992), with rewards-to-go and an optional learned baseline."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Rollouts, State, Update
from paceline.agents.on_policy import OnPolicyAgent
from paceline.core.errors import UsageError
from paceline.core.schedules import Linear, Schedule
from paceline.core.settings import Size, setting
from paceline.core.types import Clock, Metrics, Spec, Unroll
from paceline.maths.returns import discounted_sum, generalized_advantages
from paceline.networks.actor_critic import ActorCritic


@dataclass(frozen=True, kw_only=True)
class Reinforce(OnPolicyAgent):
    default_envs: ClassVar[int] = 2
    default_steps: ClassVar[int] = 1_000_000

    learning_rate: Schedule = Linear(3e-3, 0.0)
    rollout: Size = setting(256, "rows per environment in which the episodes of an update end")
    baseline: bool = setting(True, "subtract the critic's value from each return")

    def needs(self, spec: Spec) -> Rollouts:
        if spec.episode_limit is None:
            raise UsageError(
                "REINFORCE learns from whole episodes, and this environment states no limit to "
                "their length. Set one with --max-episode-steps."
            )
        # Room for the whole of an episode that ends on the first of the last `rollout` rows.
        return Rollouts(self.rollout + spec.episode_limit)

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        steps = unroll.steps
        # Episodes count by when they end. Counting all that fit would favour short ones.
        later_endings = jax.lax.cumsum(steps.last[1:].astype(jnp.int32), reverse=True)
        counted = (later_endings > 0) & (later_endings <= later_endings[-self.rollout][None])
        weight = unroll.weight * counted

        def loss(network: ActorCritic) -> tuple[Array, Metrics]:
            policy, values = self.evaluate(network, unroll)
            fixed = jax.lax.stop_gradient(values)
            # At lambda 1 this is the plain return, and the critic's value where time ran out.
            advantages = generalized_advantages(steps, fixed, self.gamma, 1.0)
            targets = fixed[:-1] + advantages
            if not self.baseline:
                advantages = discounted_sum(steps.reward[1:], self.gamma * ~steps.last[1:])
            objective = policy.log_prob(unroll.actions) * advantages
            return self.combine(objective, policy, values[:-1], targets, weight, clock)

        step = self.optimizer.descend(loss, state.weights, state.optimizer, clock)
        metrics = step.found | {"grad_norm": step.grad_norm}
        return Update(State(step.weights, step.optimizer), metrics)
