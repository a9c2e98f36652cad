"""What the actor-critic algorithms share: the network, acting, and the form of the loss."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
from jax import Array

from paceline.agents.agent import Agent, Decision, Rollouts, State
from paceline.agents.optimizer import Optimizer, adam
from paceline.core.schedules import Schedule, current
from paceline.core.settings import NonNegative, Positive, Size, setting
from paceline.core.types import Clock, Metrics, PyTree, Spec, TimeStep, Unroll
from paceline.maths.distributions import ActionDistribution
from paceline.maths.moments import explained_variance, weighted_mean
from paceline.maths.trees import index
from paceline.networks.actor_critic import ActorCritic, Memories


class Extras(NamedTuple):
    log_prob: Array  # of the action, under the policy that chose it
    memory: Memories  # as it was before the row


@dataclass(frozen=True, kw_only=True)
class OnPolicyAgent(Agent):
    shares_encoder: ClassVar[bool] = True
    max_lag: ClassVar[int] = 0  # updates, between choosing an action and learning from it

    rollout: Size = setting(128, "rows per environment between updates")
    entropy: Schedule = setting(0.0, "weight of the entropy bonus")
    value_weight: NonNegative = setting(0.5, "weight of the critic's squared error")
    initial_std: Positive = setting(1.0, "starting deviation of continuous actions, in half-ranges")

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm, adam(1e-5))

    def needs(self, spec: Spec) -> Rollouts:
        return Rollouts(self.rollout, max_lag=self.max_lag)

    def init(self, spec: Spec, key: Array) -> State:
        network = ActorCritic(spec, self, self.initial_std, self.shares_encoder, key)
        return State(network, self.optimizer.init(self.descended(network)))

    def descended(self, network: ActorCritic) -> PyTree:
        """The part of the network that the optimiser trains."""
        return network

    def begin(self, state: State, lanes: int) -> Memories:
        return state.weights.begin(lanes)

    def act(
        self, state: State, lane: Memories, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        memory, policy, _ = state.weights(lane, index(step, None))
        policy = index(policy, 0)
        action = policy.sample(key) if explore else policy.mode()
        return Decision(action, memory, Extras(policy.log_prob(action), lane))

    def value(self, state: State, lane: Memories, step: TimeStep) -> Array:
        return state.weights(lane, index(step, None))[2][0]

    def evaluate(self, network: ActorCritic, unroll: Unroll) -> tuple[ActionDistribution, Array]:
        """The policy on the T rows that have an action, and the value of all T + 1."""
        _, policy, values = network(index(unroll.extras.memory, 0), unroll.steps)
        return index(policy, slice(-1)), values

    def combine(
        self,
        objective: Array,
        policy: ActionDistribution,
        values: Array,
        targets: Array,
        weight: Array,
        clock: Clock,
    ) -> tuple[Array, Metrics]:
        """The loss that raises each row's `objective` and entropy, and fits `values`."""
        targets = jax.lax.stop_gradient(targets)
        policy_loss = -weighted_mean(objective, weight)
        value_loss = weighted_mean((values - targets) ** 2, weight)
        entropy = weighted_mean(policy.entropy(), weight)
        loss = policy_loss + self.value_weight * value_loss - current(self.entropy, clock) * entropy
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "explained_variance": explained_variance(values, targets, weight),
        }
