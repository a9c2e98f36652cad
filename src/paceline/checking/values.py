"""What can be wrong with the values that an environment returns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, MultiBinary

from paceline.checking.report import Report
from paceline.core import checks, spaces
from paceline.core.types import Spec, TimeStep

_ROUNDING = 1e-6  # how far past a bound, relative to it, arithmetic alone can put a value
_BY_FLAW = {
    "NaN": (
        "nan",
        "Look for a division by zero, the log or root of a negative number, or a simulation that "
        "blows up. End the episode before that happens.",
    ),
    "outside": ("outside-space", "Widen the space, or correct the observation."),
    "mask": ("mask", "Always allow one action, such as doing nothing, or end the episode there."),
}


class Problem(NamedTuple):
    key: str  # the same each time that it recurs
    kind: str
    cause: str
    cure: str


class Values:
    """Reports each mistake once, with the step at which it first showed."""

    def __init__(self, spec: Spec, report: Report, is_jax: bool) -> None:
        self._spec, self._report, self._is_jax = spec, report, is_jax
        self._leaves = [
            (path, spaces.label("observation", path), leaf, _bounds(leaf))
            for path, leaf in spaces.leaves(spec.observation_space)
        ]
        self._seen: set[str] = set()
        self._first_texts: dict[spaces.Path, str] = {}
        self.is_broken = False  # whether training would have stopped

    def look_at(self, row: TimeStep, outcome: Any, age: np.ndarray) -> None:
        """`age` is the number of steps that each lane's episode has taken."""
        for flaw, lanes in checks.flaws(self._spec, row, np).items():
            if lanes.any():
                self.is_broken = True
                kind, cure = next(
                    (v for k, v in _BY_FLAW.items() if k in flaw), _BY_FLAW["outside"]
                )
                cause = f"{_when(age[lanes.argmax()])}, {flaw}."
                self._note(Problem(flaw, kind, cause, cure))
        for problem in (*self._outside(row, age), *self._mistyped(outcome)):
            self._note(problem)
        self._watch_texts(outcome[0])

    def _note(self, problem: Problem) -> None:
        if problem.key not in self._seen:
            self._seen.add(problem.key)
            self._report.error(*problem[1:])

    def _watch_texts(self, observation: Any) -> None:
        """Leaving out a text that never changes loses nothing."""
        for path in self._spec.unread:
            name, given = spaces.label("observation", path), spaces.pick(observation, path)
            for text in np.ravel(given).tolist():  # a VectorEnv has one for each copy
                first = self._first_texts.setdefault(path, text)
                if text != first and f"{name} text" not in self._seen:
                    self._seen.add(f"{name} text")
                    self._report.warn(
                        "text",
                        f"{name} changes, as from {first!r} to {text!r}, but the policy is never "
                        "shown it.",
                        "If the task depends on it, turn it into numbers with a wrapper.",
                    )

    def _outside(self, row: TimeStep, age: np.ndarray) -> Iterator[Problem]:
        for path, name, _, bounds in self._leaves:
            if bounds is None or f"{name} bounds" in self._seen:
                continue
            low, high = bounds
            values = spaces.pick(row.observation, path)
            outside = ((values < low) | (values > high)) & np.isfinite(values)
            if outside.any():
                lane, *entry = np.argwhere(outside)[0].tolist()
                where = f"{name}{entry}" if entry else name
                value, low, high = (
                    a[(i, *entry)] for a, i in ((values, lane), (low, 0), (high, 0))
                )
                yield Problem(
                    f"{name} bounds",
                    "outside-space",
                    f"{_when(age[lane])}, {where} is {value:g}, outside its space's bounds of "
                    f"{low:.5g} to {high:.5g}.",
                    "Widen the bounds in observation_space, or clip the observation. A bound may "
                    "be infinite.",
                )

    def _mistyped(self, outcome: Any) -> Iterator[Problem]:
        for path, name, leaf, _ in self._leaves:
            value, wanted = spaces.pick(outcome[0], path), np.dtype(leaf.dtype)
            # As strict as Gymnasium's `contains`, which asks for precision only of an array.
            exact = isinstance(leaf, Box) and isinstance(value, np.ndarray)
            dtype = value.dtype if self._is_jax else np.asarray(value).dtype
            if not (np.can_cast(dtype, wanted) if exact else _is_same_kind(dtype, wanted)):
                yield Problem(
                    f"{name} dtype",
                    "dtype",
                    f"{name} has dtype {dtype}, but its space says {wanted}.",
                    f"Return it with .astype(np.{wanted}) from both reset() and step(), or give "
                    "the space the dtype that you mean.",
                )
        for name, flag in zip(("terminated", "truncated"), outcome[2:4], strict=False):
            if not isinstance(flag, bool) and not np.isin(flag, (0, 1)).all():
                yield Problem(
                    name,
                    "api",
                    f"step() returned {flag!r} for {name}, which must be True or False.",
                    "Return (observation, reward, terminated, truncated, info), in that order.",
                )


def _is_same_kind(dtype: np.dtype, wanted: np.dtype) -> bool:
    return dtype.kind != "f" or wanted.kind == "f"


def _bounds(leaf: spaces.Leaf) -> tuple[np.ndarray, np.ndarray] | None:
    """With an axis for the lanes. Training checks the other kinds of space itself."""
    if isinstance(leaf, MultiBinary):
        return np.zeros((1, *leaf.shape)), np.ones((1, *leaf.shape))
    if not isinstance(leaf, Box):
        return None
    low, high = leaf.low.astype(float)[None], leaf.high.astype(float)[None]
    with np.errstate(over="ignore"):
        return low - _ROUNDING * np.abs(low), high + _ROUNDING * np.abs(high)


def _when(age: int) -> str:
    return f"On step {age:,} of an episode" if age else "After a reset"
