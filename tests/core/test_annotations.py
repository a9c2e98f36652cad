"""A user's annotations may hold names that only a type checker imports."""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pytest

import paceline as pl
from paceline.core import pickling
from tests.loops.harness import Counting, lockstep

if TYPE_CHECKING:
    from jax import Array


def test_an_algorithm_checks_its_settings_and_can_be_sent():
    type Weight = float

    @dataclass(frozen=True, kw_only=True)
    class Own(pl.PPO):
        table: ClassVar[Array]
        weight: Weight = 1.0

        def doubled(self, by: Array = 2):
            return self.weight * by

    assert pickle.loads(pickling.dumps(Own(weight="3"))).doubled() == 6
    with pytest.raises(pl.UsageError, match="weight cannot be"):
        Own(weight="heavy")


def test_a_subclass_without_settings_needs_no_decorator():
    class Own(pl.PPO):
        table: ClassVar[Array]

    assert Own(epochs=2).epochs == 2


def test_a_jax_environment_opens():
    class Annotated(Counting):
        def step(self, count: Array, action: Array, key: Array):
            return super().step(count, action, key)

    assert lockstep(Annotated(3), pl.A2C(hidden=()), envs=2).lanes.count == 2
