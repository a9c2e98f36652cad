"""Training an actor and a critic that share no weights, each by itself and both at once."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from paceline.agents.agent import State
from paceline.core.types import Metrics, PyTree
from paceline.maths.trees import size
from paceline.networks.actor_critic import ActorCritic
from paceline.runtime.concurrent import together

# Trains the weights of a state. The function makes the whole network from such weights.
type Training = Callable[[State, Callable[[PyTree], ActorCritic]], tuple[State, Metrics]]


def in_halves(train: Training, state: State, rows: int) -> tuple[State, Metrics]:
    """`train` passes over `rows` rows. Each half's gradient is then clipped by its own norm."""

    def half(pick: Callable[[ActorCritic], Any], is_critic: bool) -> tuple[State, Metrics]:
        own = jax.tree.map(lambda x: pick(x) if _is_whole(x) else x, state, is_leaf=_is_whole)
        own, metrics = train(own, lambda weights: eqx.tree_at(pick, state.weights, weights))
        # Any other would keep the other half's layers in this one's program.
        names = (x for x in metrics if (x == "value_loss") == is_critic or x == "grad_norm")
        return own, {name: metrics[name] for name in names if name != "explained_variance"}

    def joined(whole: Any, actor: Any, critic: Any) -> Any:
        if not _is_whole(whole):
            return actor
        return eqx.tree_at(lambda network: (network.actor, network.critic), whole, (actor, critic))

    (actor, metrics), (critic, critic_metrics) = together(
        lambda: half(lambda network: network.actor, is_critic=False),
        lambda: half(lambda network: network.critic, is_critic=True),
        work=rows * size(state.weights.critic),
    )
    norm = jnp.hypot(metrics["grad_norm"], critic_metrics["grad_norm"])
    state = jax.tree.map(joined, state, actor, critic, is_leaf=_is_whole)
    return state, metrics | critic_metrics | {"grad_norm": norm}


def _is_whole(node: Any) -> bool:
    return isinstance(node, ActorCritic)
