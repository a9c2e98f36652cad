"""Frame history: a window over observations that are stored once.

The frames of a leaf stand along a new axis after the batch axes, oldest first. An episode's first
observation stands in for those before it, so a window never spans two episodes.
"""

import jax
import jax.numpy as jnp
from jax import Array

from paceline.core.types import PyTree, TimeStep, Unroll
from paceline.maths.trees import index, select


def slide(window: PyTree, step: TimeStep) -> PyTree:
    """The window [B, frames, ...] after one more row."""

    def slide_leaf(frames: Array, new: Array) -> Array:
        older = select(step.first, jnp.broadcast_to(new[:, None], frames.shape), frames)
        return jnp.concatenate([older[:, 1:], new[:, None]], axis=1)

    return jax.tree.map(slide_leaf, window, step.observation)


def stack(unroll: Unroll, frames: int) -> Unroll:
    """The same windows for a whole unroll, whose first `frames - 1` rows are used up."""
    steps, rows = unroll.steps, len(unroll.steps.first) - (frames - 1)
    newest_first = [index(steps.observation, slice(frames - 1, None))]
    began = jnp.zeros_like(steps.first[:rows])
    for start in reversed(range(frames - 1)):
        began |= steps.first[start + 1 : start + 1 + rows]
        earlier = index(steps.observation, slice(start, start + rows))
        newest_first.append(select(began, newest_first[-1], earlier))
    windows = jax.tree.map(lambda *leaves: jnp.stack(leaves[::-1], axis=2), *newest_first)
    unroll = index(unroll, slice(frames - 1, None))
    return unroll._replace(steps=unroll.steps._replace(observation=windows))
