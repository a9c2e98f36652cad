from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from paceline.core.errors import UsageError
from paceline.core.schedules import Linear, Schedule, current
from paceline.core.settings import Fraction, Settings, Size
from paceline.core.types import Clock


@dataclass(frozen=True, kw_only=True)
class Example(Settings):
    size: Size = 1
    gamma: Fraction = 0.5
    hidden: tuple[Size, ...] = (8,)
    memory: Literal["lstm", "gru"] | None = "gru"
    rate: Schedule = 0.1
    flag: bool = True


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("size", "100k", 100_000),
        ("size", 1e5, 100_000),
        ("size", np.int64(3), 3),
        ("gamma", 1, 1.0),
        ("gamma", np.float32(0.25), 0.25),
        ("hidden", [4, 4], (4, 4)),
        ("memory", "none", None),
        ("rate", {"start": 1, "end": 0}, Linear(1.0, 0.0)),
        ("flag", "false", False),
    ],
)
def test_a_value_is_read_as_users_spell_it(name, given, expected):
    value = getattr(Example(**{name: given}), name)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "given", "hint"),
    [
        ("size", 0, ">= 1"),
        ("size", 1.5, "int"),
        ("size", True, "int"),
        ("size", 2**31, "<="),
        ("gamma", 1.01, "<= 1"),
        ("gamma", float("nan"), ">= 0"),
        ("hidden", 64, r"\[64, 64\]"),
        ("hidden", [64, 0], r"\[64, 64\]"),
        ("memory", "rnn", "gru, lstm|lstm, gru"),
        ("rate", "fast", "a number or a schedule"),
        ("rate", float("inf"), "<="),
        ("rate", {"start": 1}, "end"),
        ("rate", Linear(-1, 0), ">= 0"),
        ("rate", lambda progress: 0.1, "not plain data"),
        ("flag", "maybe", "bool"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, given, hint):
    with pytest.raises(UsageError, match=f"^{name} cannot be .*({hint})"):
        Example(**{name: given})


def test_an_unknown_setting_suggests_the_nearest():
    with pytest.raises(UsageError, match=r"'gama'.*Did you mean 'gamma'"):
        Example(gama=0.9)


def test_a_subclass_that_forgets_the_decorator_is_told():
    class Forgetful(Example):
        extra: Size = 2

    with pytest.raises(UsageError, match="@dataclass"):
        Forgetful()


def test_settings_survive_as_data():
    settings = Example(hidden=(3, 2), memory=None, rate=Linear(1, 0, steps=5))
    assert Example(**settings.as_data()) == settings


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (0.5, [0.5, 0.5, 0.5, 0.5]),
        (Linear(1, 0), [1, 0.75, 0, 0]),
        (Linear(1, 3, fraction=0.5), [1, 2, 3, 3]),
        (Linear(0, 1, steps=500), [0, 0.5, 1, 1]),
        (Linear(0, 2**33, steps=2**33), [0, 250, 1000, 1100]),
    ],
)
def test_a_schedule_moves_and_then_holds(schedule, expected):
    clocks = [Clock(steps, steps / 1000) for steps in np.float32([0, 250, 1000, 1100])]
    assert [current(schedule, clock) for clock in clocks] == pytest.approx(expected)
