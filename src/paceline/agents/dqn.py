"""Deep Q-network (Mnih et al. 2015).

With double Q-learning (van Hasselt et al. 2016, arXiv:1509.06461), dueling streams (Wang et al.
2016, arXiv:1511.06581) and parameter noise (Plappert et al. 2017, appendix C.1) as settings.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from paceline.agents.agent import Decision, State, Update
from paceline.agents.off_policy import ReplayAgent, Statistics, Transitions
from paceline.agents.optimizer import Optimizer
from paceline.core import actions
from paceline.core.schedules import Linear, Schedule, current
from paceline.core.settings import NonNegative, Positive, Size, setting
from paceline.core.types import Clock, PyTree, Spec, TimeStep, Unroll
from paceline.exploration.noise import Head, epsilon_greedy
from paceline.exploration.parameter_noise import ParameterNoise, adapt_scale
from paceline.maths.distributions import discrete_action, masked, take
from paceline.maths.moments import weighted_mean
from paceline.maths.trees import select
from paceline.networks.q_networks import DuelingHead, Network


class Lane(NamedTuple):
    memory: Any
    noise: PyTree


@dataclass(frozen=True, kw_only=True)
class DQN(ReplayAgent):
    hidden: tuple[Size, ...] = (128, 128)
    learning_rate: Schedule = Linear(1e-3, 5e-5)
    max_grad_norm: NonNegative = 10.0
    rollout: Size = 4
    batch_size: Size = 128
    updates_per_step: Positive = 0.25
    n_step: Size = 3
    double: bool = setting(True, "choose the next action with the online network")
    dueling: bool = setting(False, "separate streams for the value and the advantages")
    target_period: Size = setting(100, "gradient steps between copies to the target network")
    huber: NonNegative = setting(0.0, "errors beyond this count linearly; 0 is off")
    exploration: Literal["epsilon", "parameter"] = setting("epsilon", "epsilon or parameter")
    epsilon: Schedule = setting(
        Linear(1.0, 0.05, fraction=0.2), "chance of a random action, or parameter noise to match"
    )

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm)

    @property
    def noisy(self) -> bool:
        return self.exploration == "parameter"

    def for_fine_tuning(self) -> dict[str, Any]:
        return super().for_fine_tuning() | {"epsilon": getattr(self.epsilon, "end", self.epsilon)}

    def init(self, spec: Spec, key: Array) -> State:
        count = actions.require_discrete(spec.action_space, "DQN")
        torso_key, head_key, value_key = jax.random.split(key, 3)
        torso = self.build_torso(spec.observation_space, torso_key)
        head: Any = self.build_mlp(torso.width, count, head_key, layer_norm=self.noisy)
        if self.dueling:
            head = DuelingHead(
                self.build_mlp(torso.width, 1, value_key, layer_norm=self.noisy), head
            )
        network = Network(torso, head)
        return State(network, self.optimizer.init(network), network, Statistics.initial())

    def begin(self, state: State, lanes: int) -> Lane:
        noise = ParameterNoise().begin(state.weights.head, lanes) if self.noisy else None
        return Lane(state.weights.torso.begin(lanes), noise)

    def act(
        self, state: State, lane: Lane, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        memory, features = state.weights.torso.step(lane.memory, step)
        values, noise, epsilon = (
            state.weights.head(features),
            lane.noise,
            current(self.epsilon, clock),
        )
        if explore and self.noisy:
            key, noise_key = jax.random.split(key)
            scale, epsilon = state.statistics.noise_scale, 0.0
            values, noise = ParameterNoise()(
                state.weights.head, features, noise, step.first, scale, noise_key
            )
        if explore:
            epsilon = jnp.where(self.warming_up(clock), 1, epsilon)
            chosen = epsilon_greedy(values, step.mask, epsilon, key)
        else:
            chosen = masked(values, step.mask).argmax(axis=-1)
        return Decision(discrete_action(chosen), Lane(memory, noise), lane.memory)

    def value(self, state: State, lane: Lane, step: TimeStep) -> Array:
        _, features = state.weights.torso.step(lane.memory, step)
        return masked(state.weights.head(features), step.mask).max(axis=-1)

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        batch = Transitions(self, unroll)

        def later_values(network: Network) -> Array:
            return network.head(batch.later_features(network.torso, batch.extras))

        later = later_values(state.targets)
        ranking = later_values(state.weights) if self.double else later
        targets = batch.targets(take(later, masked(ranking, batch.later_mask).argmax(axis=-1)))

        def loss(network: Network) -> tuple[Array, tuple[Array, ...]]:
            features = batch.features(network.torso, batch.extras)
            values = take(network.head(features), batch.actions.discrete[..., 0])
            errors = values - targets
            losses = optax.huber_loss(errors, delta=self.huber) if self.huber else errors**2 / 2
            mean = weighted_mean(losses, batch.weight)
            return mean, (mean, values, features)

        step = self.optimizer.descend(loss, state.weights, state.optimizer, clock)
        mean_loss, values, features = step.found
        metrics = {
            "q_loss": mean_loss,
            "q_mean": weighted_mean(values, batch.weight),
            "grad_norm": step.grad_norm,
        }

        updates, scale = state.statistics.updates + 1, state.statistics.noise_scale
        if self.noisy:
            scale = metrics["noise_scale"] = self.adapt_noise(state, batch, features, key, clock)
        else:
            metrics["epsilon"] = current(self.epsilon, clock)
        copies = select(updates % self.target_period == 0, step.weights, state.targets)
        state = State(step.weights, step.optimizer, copies, Statistics(updates, scale))
        return Update(state, metrics, (values - targets) * (batch.weight > 0))

    def adapt_noise(
        self, state: State, batch: Transitions, features: Array, key: Array, clock: Clock
    ) -> Array:
        """Aim for the KL that separates a greedy policy from an epsilon-greedy one."""

        def log_policy(head: Head) -> Array:
            return jax.nn.log_softmax(masked(head(features), batch.mask))

        plain = log_policy(state.weights.head)

        def distance(disturbed: Head) -> Array:
            kl = (jnp.exp(plain) * (plain - log_policy(disturbed))).sum(axis=-1)
            return weighted_mean(kl, batch.weight)

        epsilon = current(self.epsilon, clock)
        target = -jnp.log(1 - epsilon + epsilon / plain.shape[-1])
        updates, scale = state.statistics
        return adapt_scale(scale, state.weights.head, distance, target, updates, key)
