"""Policies of format 1 must open in every later release, and act as they did.

The files in `format_1` hold every kind of network and option. Never write them again.
"""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import paceline as pl
from paceline.core import spaces

FOLDER = Path(__file__).parent / "format_1"


def behaviour(policy):
    """The actions and values along three fixed observations, as one list of numbers."""
    numbers, memory = [], None
    for time in range(3):

        def leaf(_, space, time=time):
            ramp = np.arange(time, time + np.prod(space.shape, dtype=int)).reshape(space.shape)
            return (ramp % 2 + getattr(space, "start", 0)).astype(space.dtype)

        observation = spaces.map_space(leaf, policy.observation_space)
        mask = None
        if policy.learner.spec.mask_source:
            mask = {"gear": [1, 0, 1]} if hasattr(policy.action_space, "keys") else [1, 0, 1]
        numbers.append(policy.value(observation, memory, mask=mask))
        action, memory = policy.act(observation, memory, mask=mask)
        numbers += [float(x) for part in jax.tree.leaves(action) for x in np.ravel(part)]
    return numbers


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.safetensors")))
def test_it_acts_as_it_did_when_it_was_saved(name):
    expected = json.loads((FOLDER / "behaviour.json").read_text())[name]
    assert behaviour(pl.load(FOLDER / f"{name}.safetensors")) == pytest.approx(expected, abs=1e-3)
