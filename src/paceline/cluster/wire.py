"""The parts of a learner's state that travel, each as one or two flat arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from paceline.core.types import PyTree
from paceline.learner.learner import LearnerState
from paceline.maths.moments import Moments
from paceline.maths.trees import index
from paceline.replay.packing import Packing


class Wire:
    """Traced. Each array costs time to send, and a network has dozens."""

    def __init__(self, example: PyTree) -> None:
        self._packing = Packing(jax.eval_shape(lambda tree: index(_padded(tree), None), example))

    def pack(self, tree: PyTree) -> list[Array]:
        return self._packing.pack(index(_padded(tree), None))

    def unpack(self, arrays: list[Array]) -> PyTree:
        return index(self._packing.unpack(arrays), 0)[0]


def _padded(tree: PyTree) -> PyTree:
    return tree, jnp.float32(0)  # so that an empty tree packs too


class Shared(NamedTuple):
    """What all learners have in common. Their optimisers and targets are their own."""

    weights: Any  # one vector
    statistics: list[Any]


class Exchange:
    """Traced: both ends of pushing to a parameter server, and of pulling from it."""

    def __init__(self, example: LearnerState) -> None:
        self._wire = Wire(example.observed)

    def offer(self, state: LearnerState) -> Shared:
        return Shared(ravel_pytree(_trained(state))[0], self._wire.pack(state.observed))

    def pull(self, state: LearnerState, offered: Shared) -> LearnerState:
        observed = self._wire.unpack(offered.statistics)
        state = _with_weights(state, offered.weights).having_observed(observed)
        return state._replace(news=jax.tree.map(jnp.zeros_like, state.news))

    def push(self, state: LearnerState, pulled: Shared) -> Shared:
        """The step that the weights have taken, and the statistics of the rows seen meanwhile."""
        return Shared(
            ravel_pytree(_trained(state))[0] - pulled.weights, self._wire.pack(state.news)
        )

    def absorb(self, state: LearnerState, pushed: Shared) -> LearnerState:
        merged = jax.tree.map(
            Moments.merge,
            state.observed,
            self._wire.unpack(pushed.statistics),
            is_leaf=lambda node: isinstance(node, Moments),
        )
        weights = ravel_pytree(_trained(state))[0] + pushed.weights
        return _with_weights(state, weights).having_observed(merged)


def to_host(tree: PyTree) -> PyTree:
    return jax.tree.map(np.array, tree)


def _trained(state: LearnerState) -> PyTree:
    return state.agent.weights, state.curiosity and state.curiosity.weights


def _with_weights(state: LearnerState, vector: Array) -> LearnerState:
    agent, curiosity = ravel_pytree(_trained(state))[1](vector)
    return state._replace(
        agent=state.agent._replace(weights=agent),
        curiosity=state.curiosity and state.curiosity._replace(weights=curiosity),
    )
