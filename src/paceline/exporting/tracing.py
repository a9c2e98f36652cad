"""One greedy step of a policy, as a graph."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Jaxpr
from jax.interpreters.partial_eval import dce_jaxpr

from paceline.core import actions, spaces
from paceline.core.types import TimeStep
from paceline.envs import masks
from paceline.exporting.graph import Graph, Tensor
from paceline.exporting.lowering import lower, trace
from paceline.exporting.signature import FIRST, MASK, MEMORY, NEXT, leaf_names
from paceline.maths.random import make_key
from paceline.policy.policy import Policy


def policy_graph(policy: Policy, takes_mask: bool) -> Graph:
    observation_space, action_space = policy.observation_space, policy.action_space
    names, leaves = leaf_names("observation", observation_space), spaces.leaves(observation_space)
    seen = [
        Tensor(name, spaces.shape_of(leaf), spaces.stored_dtype(leaf))
        for name, (_, leaf) in zip(names, leaves, strict=True)
    ]
    if takes_mask:
        seen.append(Tensor(MASK, (sum(actions.choice_counts(action_space)),), np.dtype(bool)))
    first = Tensor(FIRST, (), np.dtype(bool))
    lane = jax.eval_shape(lambda: policy.learner.begin(policy.state, 1)._replace(reward_trace=None))
    carried, structure = jax.tree.flatten(lane)

    def step(*inputs: Array) -> tuple[Any, ...]:
        observation = spaces.assemble(observation_space, inputs)
        mask = inputs[len(leaves)] if takes_mask else None
        lane = jax.tree.unflatten(structure, inputs[len(seen) + 1 :])
        return _act(policy, observation, mask, inputs[len(seen)], lane)

    traced = trace(step, *seen, first, *carried)
    action_names = leaf_names("action", action_space)
    jaxpr, reads_first, kept = _pruned(traced.jaxpr, len(seen), len(action_names))
    in_lane = list(compress(carried, kept))
    memories = [Tensor(f"{MEMORY}.{i}", x.shape[1:], x.dtype) for i, x in enumerate(in_lane)]

    given = [*seen, first] if reads_first else seen
    graph = Graph([*given, *memories])
    # A lane has an axis for its one row, which the graph's batch axis replaces.
    inputs = [*given, *(graph.reshape(memory, (1, *memory.shape)) for memory in memories)]
    results = [graph.reshape(x, x.shape[1:]) for x in lower(graph, jaxpr, traced.consts, inputs)]
    outputs = [*action_names, *(NEXT + memory.name for memory in memories)]
    graph.finish(dict(zip(outputs, results, strict=True)))
    return graph


def _act(policy: Policy, observation: Any, mask: Any, first: Array, lane: Any) -> tuple[Any, ...]:
    if mask is None and policy.learner.spec.mask_source == "observation":
        mask = actions.flatten_mask(policy.action_space, observation[masks.KEY], jnp)
    row = TimeStep(observation, jnp.float32(0), first, jnp.bool(False), jnp.bool(False), mask)
    step = jax.tree.map(lambda leaf: leaf[None], row)
    clock = jax.tree.map(jnp.float32, policy.clock)
    action, lane, _ = policy.learner.act(policy.state, lane, step, make_key([0, 0]), clock, False)
    return *actions.to_env(policy.action_space, action, jnp), *jax.tree.leaves(lane)


def _pruned(jaxpr: Jaxpr, seen: int, acted: int) -> tuple[Jaxpr, bool, Sequence[bool]]:
    """What actions depend on, now or on a later step: not the critic's memory, nor any noise.

    Also whether that includes `first`, and which parts of the memory it includes.
    """
    kept = [False] * (len(jaxpr.outvars) - acted)
    while True:
        keep_inputs = [*[True] * seen, False, *kept]
        pruned, read = dce_jaxpr(jaxpr, [*[True] * acted, *kept], instantiate=keep_inputs)
        if (needed := list(read[seen + 1 :])) == kept:
            return pruned, read[seen], kept
        kept = needed
