"""Made-up episodes on which to compare a file with its policy, with no environment at hand."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict

from paceline.core import actions, spaces
from paceline.envs import masks
from paceline.maths.moments import Moments
from paceline.policy.policy import Policy

_EPISODES = 4
_STEPS = 24  # beyond the history
_WIDEST_RANGE = 1e4  # wider bounds say nothing about where observations lie


class Trial(NamedTuple):
    observation: Any
    mask: np.ndarray | None


def make_episodes(policy: Policy) -> list[list[Trial]]:
    random = np.random.default_rng(0)
    steps = policy.agent.history + _STEPS
    return [[_trial(policy, random) for _ in range(steps)] for _ in range(_EPISODES)]


def _trial(policy: Policy, random: np.random.Generator) -> Trial:
    space, source = policy.observation_space, policy.learner.spec.mask_source
    pairs = zip(spaces.leaves(space), policy.state.normalizer, strict=True)
    observation = spaces.assemble(space, (_draw(leaf, known, random) for (_, leaf), known in pairs))
    if source is None:
        return Trial(observation, None)
    if source != "observation":
        return Trial(observation, _mask(policy, random))
    assert isinstance(space, Dict)
    observation[masks.KEY] = _laid_out(space[masks.KEY], _mask(policy, random))
    return Trial(observation, None)


def _draw(leaf: spaces.Leaf, known: Moments | None, random: np.random.Generator) -> np.ndarray:
    """Like what training saw, where that is known. Far outside it, a network only saturates."""
    shape, dtype = spaces.shape_of(leaf), spaces.stored_dtype(leaf)
    if not isinstance(leaf, Box):
        starts, counts = spaces.choices(leaf)
        return (starts + random.integers(counts)).reshape(shape).astype(dtype)
    low, high = leaf.low.astype(float), leaf.high.astype(float)
    values = random.normal(size=shape)
    if known is not None and np.any(known.rows):
        values = np.asarray(known.mean) + np.sqrt(np.asarray(known.variance)) * values
    else:
        narrow = (low > -_WIDEST_RANGE) & (high < _WIDEST_RANGE)
        uniform = random.uniform(np.where(narrow, low, 0), np.where(narrow, high, 0))
        values = np.where(narrow, uniform, values)
    return np.asarray((values if dtype.kind == "f" else values.round()).clip(low, high), dtype)


def _mask(policy: Policy, random: np.random.Generator) -> np.ndarray:
    scores = [random.random(count) for count in actions.choice_counts(policy.action_space)]
    return np.concatenate([group >= min(0.5, group.max()) for group in scores])


def _laid_out(space: Any, flags: np.ndarray) -> Any:
    """A mask as a member of the part of the observation space that holds it."""
    leaves = [leaf for _, leaf in spaces.leaves(space)]
    sizes = [int(np.prod(spaces.shape_of(leaf))) for leaf in leaves]
    # A space of another size has another layout. In all of them, ones leave an action open.
    flags = flags if flags.size == sum(sizes) else np.ones(sum(sizes), bool)
    parts = zip(leaves, np.split(flags, np.cumsum(sizes)[:-1]), strict=True)
    members = (part.reshape(leaf.shape).astype(spaces.stored_dtype(leaf)) for leaf, part in parts)
    return spaces.assemble(space, members)
