"""FeUdal Networks (Vezhnevets et al. 2017, arXiv:1703.01161).

A manager sets directions in a learned state space, and a worker is paid for following them. What
a goal achieved is known `horizon` rows later, so an unroll starts that many rows before the fresh
ones: the worker learns from its last `rollout` rows, and the manager's goals from its first.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Agent, Decision, Rollouts, State, Update
from paceline.agents.optimizer import Optimizer, adam
from paceline.core import actions
from paceline.core.errors import UsageError
from paceline.core.schedules import Linear, Schedule, current
from paceline.core.settings import Fraction, NonNegative, Size, setting
from paceline.core.types import Clock, Metrics, Spec, TimeStep, Unroll
from paceline.maths.moments import explained_variance, weighted_mean
from paceline.maths.returns import generalized_advantages
from paceline.maths.trees import index, select, zero_where
from paceline.networks.feudal import Direction, FeudalNetwork, unit


class Lane(NamedTuple):
    manager: Array
    worker: Array
    goals: Array  # the last `horizon` that were issued, oldest first


@dataclass(frozen=True, kw_only=True)
class Feudal(Agent):
    default_steps: ClassVar[int] = 1_000_000

    hidden: tuple[Size, ...] = (64,)
    memory_size: Size = setting(64, "width of both LSTMs, and of the space of goals")
    learning_rate: Schedule = Linear(1e-3, 0.0)
    gamma: Fraction = setting(0.99, "the manager's discount")
    worker_gamma: Fraction = setting(0.95, "the worker's discount")
    gae_lambda: Fraction = setting(0.95, "how far advantages look past one step")
    rollout: Size = setting(32, "rows per environment between updates")
    horizon: Size = setting(10, "rows that a goal lasts (c), and the manager's dilation (r)")
    embedding: Size = setting(16, "width of the worker's action embeddings (k)")
    intrinsic_weight: NonNegative = setting(0.1, "weight of the reward for following goals (alpha)")
    random_goals: Fraction = setting(0.05, "chance that an exploring manager issues a random goal")
    entropy: Schedule = setting(0.01, "weight of the entropy bonus")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            raise UsageError("FeUdal brings its own memory, so it takes no `memory` setting.")

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm, adam(1e-5))

    def needs(self, spec: Spec) -> Rollouts:
        return Rollouts(self.rollout, lead=self.horizon)

    def init(self, spec: Spec, key: Array) -> State:
        count = actions.require_discrete(spec.action_space, "FeUdal")
        network = FeudalNetwork(spec, self, count, self.horizon, self.embedding, key)
        return State(network, self.optimizer.init(network))

    def begin(self, state: State, lanes: int) -> Lane:
        manager, worker = state.weights.manager.memory, state.weights.worker.memory
        goals = jnp.zeros((lanes, self.horizon, self.memory_size))
        return Lane(manager.begin(lanes), worker.begin(lanes), goals)

    def issue(self, goals: Array, key: Array, explore: bool) -> Array:
        """The goals that reach the worker."""
        if not explore:
            return goals
        coin_key, goal_key = jax.random.split(key)
        replaced = jax.random.bernoulli(coin_key, self.random_goals, goals.shape[:1])
        return select(replaced, unit(jax.random.normal(goal_key, goals.shape)), goals)

    def act(
        self, state: State, lane: Lane, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        network, steps = state.weights, index(step, None)
        goal_key, action_key = jax.random.split(key)
        percepts = network.perceive(steps)
        cores, direction = network.manager(lane.manager, percepts, steps.first)
        goal = self.issue(direction.goals[0], goal_key, explore)
        goals = _append(lane.goals, goal, step.first)
        memory, conduct = network.worker(lane.worker, percepts, goals.sum(axis=1)[None], steps)
        policy = index(conduct.policy, 0)
        action = policy.sample(action_key) if explore else policy.mode()
        return Decision(action, Lane(cores, memory, goals), lane._replace(goals=goals))

    def value(self, state: State, lane: Lane, step: TimeStep) -> Array:
        network, steps = state.weights, index(step, None)
        return network.manager(lane.manager, network.perceive(steps), steps.first)[1].values[0]

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        def loss(network: FeudalNetwork) -> tuple[Array, Metrics]:
            percepts = network.perceive(unroll.steps)
            _, direction = network.manager(unroll.extras.manager[0], percepts, unroll.steps.first)
            manager_loss, manager_metrics = self.manager_loss(unroll, direction)
            # No gradient passes from the worker to the goals, or they would lose their meaning.
            worker_loss, worker_metrics = self.worker_loss(
                network, unroll, percepts, jax.lax.stop_gradient(direction), clock
            )
            return manager_loss + worker_loss, manager_metrics | worker_metrics

        step = self.optimizer.descend(loss, state.weights, state.optimizer, clock)
        metrics = step.found | {"grad_norm": step.grad_norm}
        return Update(State(step.weights, step.optimizer), metrics)

    def manager_loss(self, unroll: Unroll, direction: Direction) -> tuple[Array, Metrics]:
        """The transition policy gradient (equation 7): turn goals to where good things happened."""
        advantages, value_loss = self.criticise(unroll.steps, direction.values, self.gamma)
        rows, steps = self.rollout, unroll.steps
        states = jax.lax.stop_gradient(direction.states)
        reached = states
        for _ in range(self.horizon):  # c rows on, or the end of the episode if that is sooner
            reached = select(steps.last[: len(reached) - 1], reached[:-1], reached[1:])
        alignment = (unit(reached[:rows] - states[:rows]) * direction.goals[:rows]).sum(axis=-1)

        weight = unroll.weight[:rows]
        goal_loss = -weighted_mean(advantages[:rows] * alignment, weight)
        value_loss = weighted_mean(value_loss, unroll.weight)
        return goal_loss + value_loss, {"goal_loss": goal_loss, "manager_loss": value_loss}

    def intrinsic_rewards(self, unroll: Unroll, states: Array) -> Array:
        """Equation 8 for each fresh step: how well its outcome follows each of the last c goals."""
        c, rows = self.horizon, self.rollout
        # Goal i of the c that were in force on row t was issued on row t - c + 1 + i.
        origins = jnp.stack([states[1 + i : 1 + i + rows] for i in range(c)], axis=2)
        moves = states[c + 1 :, :, None] - origins
        return (unit(moves) * unroll.extras.goals[c:]).sum(axis=-1).mean(axis=-1)

    def worker_loss(
        self,
        network: FeudalNetwork,
        unroll: Unroll,
        percepts: Array,
        direction: Direction,
        clock: Clock,
    ) -> tuple[Array, Metrics]:
        """Advantage actor-critic on both rewards, with a critic for each (equation 9)."""
        intrinsic = self.intrinsic_rewards(unroll, direction.states)
        steps, taken, extras, weight = index(unroll, slice(self.horizon, None))
        final_goals = _append(extras.goals[-1], direction.goals[-1], steps.first[-1])
        goals = jnp.concatenate([extras.goals, final_goals[None]]).sum(axis=2)
        _, conduct = network.worker(extras.worker[0], percepts[self.horizon :], goals, steps)

        # Scaled so that the intrinsic return, like a scaled extrinsic one, is at most about 1.
        paid = steps._replace(reward=steps.reward.at[1:].set(intrinsic / self.horizon))
        outer, outer_loss = self.criticise(steps, conduct.extrinsic_values, self.worker_gamma)
        inner, inner_loss = self.criticise(paid, conduct.intrinsic_values, self.worker_gamma)
        advantages = outer + self.intrinsic_weight * inner

        policy = index(conduct.policy, slice(-1))
        policy_loss = -weighted_mean(policy.log_prob(taken) * advantages, weight)
        value_loss = weighted_mean(outer_loss + inner_loss, weight)
        entropy = weighted_mean(policy.entropy(), weight)
        values = conduct.extrinsic_values[:-1]
        return policy_loss + value_loss - current(self.entropy, clock) * entropy, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "explained_variance": explained_variance(values, values + outer, weight),
            "intrinsic_reward": weighted_mean(intrinsic, weight),
        }

    def criticise(self, steps: TimeStep, values: Array, gamma: float) -> tuple[Array, Array]:
        """Each row's advantage, and its critic's loss."""
        fixed = jax.lax.stop_gradient(values)
        advantages = generalized_advantages(steps, fixed, gamma, self.gae_lambda)
        return advantages, (values[:-1] - fixed[:-1] - advantages) ** 2


def _append(goals: Array, goal: Array, first: Array) -> Array:
    return jnp.concatenate([zero_where(first, goals)[:, 1:], goal[:, None]], axis=1)
