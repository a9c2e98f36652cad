"""What must hold for an observation before a network may see it."""

from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from paceline.core import actions, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Spec, TimeStep

NOT_FINITE = "is NaN or infinite"


def observation_leaf(observation: Any, path: spaces.Path, leaf: spaces.Leaf) -> np.ndarray:
    """One leaf of an observation in its stored dtype, refused if it does not fit its space."""
    try:
        value = np.asarray(spaces.pick(observation, path))
    except LookupError, TypeError, ValueError:
        value = np.asarray(None)
    if value.dtype.kind not in "biuf":
        problem = "is missing or is not an array of numbers"
    elif value.shape != leaf.shape:
        problem = f"has shape {value.shape}"
    else:
        stored = value.astype(spaces.stored_dtype(leaf))
        if stored.dtype.kind == "f" or stored.dtype == value.dtype or (stored == value).all():
            return stored
        problem = f"holds values that do not fit {leaf.dtype}"
    raise UsageError(f"{spaces.label('observation', path)} {problem}, but its space is {leaf}.")


def flaws(spec: Spec, step: TimeStep, xp: ModuleType) -> dict[str, Any]:
    """For each thing that can be wrong with a row, the lanes in which it is.

    `xp` is `jax.numpy` inside a loop, which only needs to stop, and NumPy afterwards, to say why.
    """
    lanes = len(step.reward)
    found = {}
    for path, leaf in spaces.leaves(spec.observation_space):
        value = spaces.pick(step.observation, path).reshape(lanes, -1)
        name = spaces.label("observation", path)
        if value.dtype.kind == "f":
            found[f"{name} {NOT_FINITE}"] = ~xp.isfinite(value).all(axis=1)
        elif isinstance(leaf, Discrete | MultiDiscrete):
            start, count = spaces.choices(leaf)
            outside = (value < start[None]) | (value >= (start + count)[None])
            found[f"{name} is outside {leaf}"] = outside.any(axis=1)
    found[f"the reward {NOT_FINITE}"] = ~xp.isfinite(step.reward)
    if step.mask is not None:
        groups = actions.mask_groups(spec.action_space, step.mask, xp)
        open_ = xp.stack([group.any(axis=1) for group in groups]).all(axis=0)
        found["the action mask allows no action"] = ~open_ & ~step.last
    return found


def first_flaw(spec: Spec, step: TimeStep) -> str | None:
    """What is wrong with a row of NumPy arrays, if anything."""
    return next((flaw for flaw, lanes in flaws(spec, step, np).items() if lanes.any()), None)
