"""Drawing indices in proportion to their masses, in time logarithmic in their number."""

import jax
import jax.numpy as jnp
from jax import Array

# A wide tree is shallow, and each level costs the same few XLA operations whatever its width.
_BRANCHES = 16

# Levels from the leaves up, each [nodes of the level above, branches].
type SumTree = list[Array]


def empty(size: int) -> SumTree:
    levels: SumTree = []
    while not levels or size > 1:
        size = -(-size // _BRANCHES)
        levels.append(jnp.zeros((size, _BRANCHES)))
    return levels


def assign(tree: SumTree, indices: Array, masses: Array) -> SumTree:
    """Set masses. Parents are summed afresh, not adjusted, so rounding errors never build up."""
    levels = []
    for level in tree:
        indices, branch = jnp.divmod(indices, _BRANCHES)
        levels.append(level.at[indices, branch].set(masses))
        masses = levels[-1][indices].sum(axis=-1)
    return levels


def draw(tree: SumTree, count: int, key: Array) -> tuple[Array, Array]:
    """`count` indices and their masses.

    Each level has its own random number: one float32 cannot tell millions of leaves apart.
    """
    uniforms = jax.random.uniform(key, (len(tree), count, 1))
    indices = jnp.zeros(count, jnp.int32)
    for depth, level in enumerate(reversed(tree)):
        children = level[indices]
        running = children @ jnp.triu(jnp.ones((_BRANCHES, _BRANCHES)))
        passed = (running > uniforms[depth] * running[:, -1:]) & (children > 0)
        # Rounding can leave no child past the mark, and an empty one must never be chosen.
        branch = jnp.where(passed, jnp.inf, children).argmax(axis=-1)
        indices = indices * _BRANCHES + branch
    return indices, tree[0].reshape(-1)[indices]
