"""The intrinsic curiosity module (Pathak et al. 2017, arXiv:1705.05363).

Features are learned by guessing the action between two observations, so they ignore what the agent
cannot affect. The bonus is the error in predicting the next features. It is worked out when a row
is learned from, so a replayed row does not keep a bonus that has worn off.
"""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Agent, State
from paceline.agents.minibatches import Minibatches
from paceline.agents.optimizer import Optimizer
from paceline.core import actions
from paceline.core.types import Action, Clock, Metrics, PyTree, Spec, Unroll
from paceline.maths.distributions import ActionDistribution
from paceline.maths.moments import Moments, weighted_mean
from paceline.maths.trees import index
from paceline.networks.encoder import Encoder, OneHot
from paceline.networks.layers import MLP

_FEATURES = 32
_HIDDEN = 64
_FORWARD_SHARE = 0.2  # beta in equation 7
_OPTIMIZER = Optimizer(learning_rate=1e-3, max_grad_norm=10.0)
_ONE_PASS = Minibatches(epochs=1, size=64)


class Models(eqx.Module):
    encoder: Encoder
    embedding: MLP
    inverse: MLP
    forward: MLP
    counts: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, spec: Spec, agent: Agent, key: Array) -> None:
        keys = jax.random.split(key, 4)
        self.counts = actions.choice_counts(spec.action_space)
        width = sum(self.counts) + actions.dimensions(spec.action_space)
        self.encoder = agent.build_encoder(spec.observation_space, keys[0])
        self.embedding = MLP((self.encoder.width, _HIDDEN, _FEATURES), "elu", keys[1])
        self.inverse = MLP((2 * _FEATURES, _HIDDEN, width), "relu", keys[2])
        self.forward = MLP((_FEATURES + width, _HIDDEN, _FEATURES), "relu", keys[3])

    def __call__(self, before: PyTree, action: Action, after: PyTree) -> tuple[Array, Array]:
        """Each row's inverse loss (equation 3) and forward loss (equation 5)."""
        # Standardised, or the forward error would follow the features' size and not surprise.
        now, then = (jax.nn.standardize(self.embedding(self.encoder(x))) for x in (before, after))
        action = action._replace(continuous=action.continuous.clip(-1, 1))  # as it was carried out

        guess = self.inverse(jnp.concatenate([now, then], axis=-1))
        unit_std = jnp.zeros(action.continuous.shape[-1])
        inverse = -ActionDistribution.build(guess, unit_std, self.counts, None).log_prob(action)

        now, then = jax.lax.stop_gradient((now, then))
        inputs = [now, action.continuous]
        if self.counts:
            chosen = action.discrete.reshape(-1, len(self.counts))
            one_hot = OneHot((0,) * len(self.counts), self.counts)(chosen)
            inputs.append(one_hot.reshape(*now.shape[:-1], -1))
        predicted = self.forward(jnp.concatenate(inputs, axis=-1))
        return inverse, ((predicted - then) ** 2).mean(axis=-1) / 2


@dataclass(frozen=True)
class Curiosity:
    agent: Agent

    def init(self, spec: Spec, key: Array) -> State:
        models = Models(spec, self.agent, key)
        return State(models, _OPTIMIZER.init(models), statistics=Moments.empty())

    def update(
        self, state: State, unroll: Unroll, key: Array, clock: Clock
    ) -> tuple[State, Unroll, Metrics]:
        """Add the bonus to an unroll's rewards, and then learn from it."""
        steps = unroll.steps
        before, after = (index(steps.observation, rows) for rows in (slice(-1), slice(1, None)))
        transitions = (before, unroll.actions, after)

        _, surprise = state.weights(*transitions)
        usual = state.statistics.add(surprise, unroll.weight)
        bonus = self.agent.curiosity * surprise / (usual.root_mean_square + 1e-8)
        reward = steps.reward.at[1:].add(bonus * (unroll.weight > 0))

        def learn(state: State, rows: PyTree, weight: Array) -> tuple[State, Metrics]:
            def loss(models: Models) -> tuple[Array, Metrics]:
                inverse, forward = (weighted_mean(part, weight) for part in models(*rows))
                total = (1 - _FORWARD_SHARE) * inverse + _FORWARD_SHARE * forward
                return total, {"inverse_loss": inverse, "forward_loss": forward}

            step = _OPTIMIZER.descend(loss, state.weights, state.optimizer, clock)
            return State(step.weights, step.optimizer), step.found

        state = state._replace(statistics=None)
        state, metrics = _ONE_PASS.run(learn, state, transitions, unroll.weight, key)
        metrics["curiosity_bonus"] = weighted_mean(bonus, unroll.weight)
        rewarded = unroll._replace(steps=steps._replace(reward=reward))
        return state._replace(statistics=usual), rewarded, metrics
