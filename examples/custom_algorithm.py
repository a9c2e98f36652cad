"""An algorithm of your own: PQN, after Gallici et al. 2024 (arXiv:2407.04811).

It is Q-learning with no replay and no target network. Layer normalisation and fresh rollouts from
many environments keep it stable instead. Run this file, or:

    paceline train CartPole-v1 --algo custom_algorithm.py:PQN --set q_lambda=0.8
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
from jax import Array

import paceline as pl
from paceline.agents.agent import Decision, Rollouts, State, Update
from paceline.agents.minibatches import Minibatches
from paceline.agents.optimizer import Optimizer
from paceline.core import actions
from paceline.core.schedules import Linear, Schedule, current
from paceline.core.settings import Fraction, Size, setting
from paceline.core.types import Clock, Metrics, Spec, TimeStep, Unroll
from paceline.exploration.noise import epsilon_greedy
from paceline.maths.distributions import discrete_action, masked, take
from paceline.maths.moments import weighted_mean
from paceline.maths.returns import generalized_advantages
from paceline.maths.trees import index
from paceline.networks.layers import Activation
from paceline.networks.q_networks import Network


@dataclass(frozen=True, kw_only=True)
class PQN(pl.Agent):
    """Each field is a setting. Normalising, resuming and export need no code here."""

    default_envs: ClassVar[int] = 16
    default_steps: ClassVar[int] = 300_000

    activation: Activation = "relu"
    learning_rate: Schedule = Linear(1e-3, 0.0)
    rollout: Size = setting(32, "rows per environment between updates")
    epochs: Size = setting(4, "passes over each rollout")
    batch_size: Size = setting(128, "rows per gradient step")
    q_lambda: Fraction = setting(0.95, "how far targets look past one step")
    epsilon: Schedule = setting(Linear(1.0, 0.05, fraction=0.2), "chance of a random action")

    @property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.max_grad_norm)

    def needs(self, spec: Spec) -> Rollouts:
        return Rollouts(self.rollout)

    def init(self, spec: Spec, key: Array) -> State:
        count = actions.require_discrete(spec.action_space, "PQN")
        torso_key, head_key = jax.random.split(key)
        torso = self.build_torso(spec.observation_space, torso_key)
        network = Network(torso, self.build_mlp(torso.width, count, head_key, layer_norm=True))
        return State(network, self.optimizer.init(network))

    def begin(self, state: State, lanes: int) -> Any:
        return state.weights.torso.begin(lanes)

    def act(
        self, state: State, lane: Any, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        memory, values = q_values(state.weights, lane, index(step, None))
        if explore:
            chosen = epsilon_greedy(values[0], step.mask, current(self.epsilon, clock), key)
        else:
            chosen = masked(values[0], step.mask).argmax(axis=-1)
        # The memory from before the row is stored with it, so a minibatch can start there.
        return Decision(discrete_action(chosen), lane=memory, extras=lane)

    def value(self, state: State, lane: Any, step: TimeStep) -> Array:
        return best_values(state.weights, lane, index(step, None))[0]

    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        # Peng's Q(lambda) is the lambda-return of the best action's value.
        best = best_values(state.weights, index(unroll.extras, 0), unroll.steps)
        targets = best[:-1] + generalized_advantages(unroll.steps, best, self.gamma, self.q_lambda)

        def learn(state: State, rows: Any, weight: Array) -> tuple[State, Metrics]:
            steps, memory, chosen, targets = rows

            def loss(network: Network) -> tuple[Array, Metrics]:
                values = take(q_values(network, index(memory, 0), steps)[1], chosen)
                # The weight is 0 on an episode's last row, where no action was carried out.
                error = weighted_mean((values - targets) ** 2 / 2, weight)
                return error, {"q_loss": error, "q_mean": weighted_mean(values, weight)}

            step = self.optimizer.descend(loss, state.weights, state.optimizer, clock)
            return State(step.weights, step.optimizer), step.found | {"grad_norm": step.grad_norm}

        chosen = unroll.actions.discrete[..., 0]
        rows = (index(unroll.steps, slice(-1)), unroll.extras, chosen, targets)
        passes = Minibatches(self.epochs, self.batch_size, self.rollout if self.memory else 1)
        return Update(*passes.run(learn, state, rows, unroll.weight, key))  # metrics are logged


def q_values(network: Network, memory: Any, steps: TimeStep) -> tuple[Any, Array]:
    """The memory after time-major rows, and the value of each action on each."""
    memory, features = network.torso.unroll(memory, steps)
    return memory, network.head(features)


def best_values(network: Network, memory: Any, steps: TimeStep) -> Array:
    return masked(q_values(network, memory, steps)[1], steps.mask).max(axis=-1)


if __name__ == "__main__":
    run = pl.train("jax/CartPole-v1", PQN())
    policy = pl.load(run.path, agent=PQN)  # a run never imports code, so it is named again
    print(f"Mean return: {pl.evaluate(policy, 'jax/CartPole-v1', episodes=20).mean:.1f}")
