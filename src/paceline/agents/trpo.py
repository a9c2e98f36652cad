"""Trust region policy optimisation (Schulman et al. 2015, arXiv:1502.05477, appendix C)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from paceline.agents.agent import State, Update
from paceline.agents.minibatches import Minibatches
from paceline.agents.on_policy import OnPolicyAgent
from paceline.core.schedules import Schedule, current
from paceline.core.settings import Fraction, NonNegative, Positive, Size, setting
from paceline.core.types import Clock, Metrics, PyTree, Unroll
from paceline.maths.conjugate_gradient import conjugate_gradient
from paceline.maths.distributions import ActionDistribution
from paceline.maths.moments import explained_variance, standardize, weighted_mean
from paceline.maths.returns import generalized_advantages
from paceline.maths.trees import index, size
from paceline.networks.actor_critic import Actor, ActorCritic
from paceline.runtime.concurrent import together


@dataclass(frozen=True, kw_only=True)
class TRPO(OnPolicyAgent):
    # Through a shared encoder, the critic's steps would move the policy out of its trust region.
    shares_encoder: ClassVar[bool] = False
    updates_add_up: ClassVar[bool] = False  # a sum or a mean of steps is in no trust region

    learning_rate: Schedule = setting(1e-3, "the critic's step size")
    rollout: Size = 256
    gae_lambda: Fraction = setting(0.95, "how far advantages look past one step")
    max_kl: Positive = setting(0.01, "radius of the trust region")
    cg_steps: Size = setting(15, "conjugate gradient iterations")
    damping: NonNegative = setting(0.1, "added to the diagonal of the Fisher matrix")
    backtracks: Size = setting(10, "step lengths tried, each 0.8 of the one before")
    epochs: Size = setting(10, "the critic's passes over each rollout")
    batch_size: Size = setting(128, "rows per gradient step of the critic")
    sequence: Size = setting(32, "with memory: consecutive rows in the critic's minibatches")

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        policy, values = self.evaluate(state.weights, unroll)
        advantages = generalized_advantages(unroll.steps, values, self.gamma, self.gae_lambda)
        targets = values[:-1] + advantages

        (actor, actor_metrics), (state, critic_metrics) = together(
            partial(
                self.improve,
                state.weights.actor,
                unroll,
                standardize(advantages, unroll.weight),
                clock,
            ),
            partial(self.fit_critic, state, unroll, targets, key, clock),
            work=self.epochs * unroll.weight.size * size(state.weights.critic),
        )
        network = eqx.tree_at(lambda network: network.actor, state.weights, actor)
        metrics = actor_metrics | critic_metrics
        metrics["entropy"] = weighted_mean(policy.entropy(), unroll.weight)
        metrics["explained_variance"] = explained_variance(values[:-1], targets, unroll.weight)
        return Update(state._replace(weights=network), metrics)

    def improve(
        self, actor: Actor, unroll: Unroll, advantages: Array, clock: Clock
    ) -> tuple[Actor, Metrics]:
        """The longest natural gradient step that helps and stays within `max_kl`."""
        start, rebuild = ravel_pytree(actor)
        memory, steps = index(unroll.extras.memory.actor, 0), index(unroll.steps, slice(-1))

        def policy_at(weights: Array) -> ActionDistribution:
            return rebuild(weights)(memory, steps)[1]

        old, push = jax.linearize(policy_at, start)
        pull = jax.linear_transpose(push, start)

        def surrogate(policy: ActionDistribution) -> Array:
            ratio = jnp.exp(policy.log_prob(unroll.actions) - unroll.extras.log_prob)
            bonus = current(self.entropy, clock) * policy.entropy()
            return weighted_mean(ratio * advantages + bonus, unroll.weight)

        def fisher_times(vector: Array) -> Array:
            """J'MJv of appendix C.1, where M is the Fisher matrix of the distribution itself."""
            share = unroll.weight / jnp.maximum(unroll.weight.sum(), 1)
            return pull(old.fisher_times(push(vector), share))[0] + self.damping * vector

        before, slope = jax.value_and_grad(surrogate)(old)
        (gradient,) = pull(slope)
        direction = conjugate_gradient(fisher_times, gradient, self.cg_steps)
        curvature = direction @ gradient  # equal to x'Fx for each iterate of conjugate gradient
        full_step = direction * jnp.where(curvature > 0, jnp.sqrt(2 * self.max_kl / curvature), 0)

        def judge(weights: Array) -> tuple[Array, Array]:
            policy = policy_at(weights)
            return surrogate(policy) - before, weighted_mean(old.kl(policy), unroll.weight)

        weights, gain, kl = self.line_search(judge, start, full_step)
        return rebuild(weights), {"policy_loss": -before - gain, "kl": kl, "accepted": gain > 0}

    def line_search(
        self, judge: Callable[[Array], tuple[Array, Array]], start: Array, full_step: Array
    ) -> tuple[Array, Array, Array]:
        """The first acceptable weights, with their gain and KL. If there are none, `start`."""

        def attempt(found: tuple[Array, ...]) -> tuple[Array, ...]:
            tries = found[0]
            weights = start + 0.8**tries * full_step
            gain, kl = judge(weights)
            good = (gain > 0) & (kl <= self.max_kl)
            pairs = ((weights, start), (gain, 0), (kl, 0))
            return tries + 1, *(jnp.where(good, new, old) for new, old in pairs)

        zero = jnp.float32(0)
        untried: tuple[Array, ...] = (zero, start, zero, zero)
        _, weights, gain, kl = jax.lax.while_loop(
            lambda found: (found[0] < self.backtracks) & (found[2] <= 0),
            attempt,
            untried,
        )
        return weights, gain, kl

    def fit_critic(
        self, state: State, unroll: Unroll, targets: Array, key: Array, clock: Clock
    ) -> tuple[State, Metrics]:
        def learn(carry: PyTree, rows: PyTree, weight: Array) -> tuple[PyTree, Metrics]:
            steps, memory, targets = rows

            def loss(critic: PyTree) -> tuple[Array, Array]:
                _, _, values = with_critic(critic)(index(memory, 0), steps)
                error = weighted_mean((values - targets) ** 2, weight)
                return self.value_weight * error, error

            step = self.optimizer.descend(loss, carry[0], carry[1], clock)
            return step[:2], {"value_loss": step.found, "grad_norm": step.grad_norm}

        def with_critic(critic: PyTree) -> ActorCritic:
            return eqx.tree_at(lambda network: network.critic, state.weights, critic)

        rows = (index(unroll.steps, slice(-1)), unroll.extras.memory, targets)
        passes = Minibatches(self.epochs, self.batch_size, self.sequence if self.memory else 1)
        (critic, optimizer), metrics = passes.run(
            learn, (state.weights.critic, state.optimizer), rows, unroll.weight, key
        )
        return State(with_critic(critic), optimizer), metrics

    def descended(self, network: ActorCritic) -> PyTree:
        return network.critic
