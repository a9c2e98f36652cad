"""Whether the seed, and nothing else, decides what happens."""

import pickle
import random
from collections.abc import Iterable

import jax
import numpy as np

from paceline.checking.report import Report
from paceline.checking.subject import Subject
from paceline.core.types import TimeStep

SEED, OTHER_SEED = 1_000, 2_000
_FEWEST_ROWS, _MOST_ROWS, _MOST_BYTES = 200, 2_000, 2**26
_CURE = (
    "Call super().reset(seed=seed) first in reset(), pass the seed through each wrapper, and draw "
    "every random number from self.np_random. In a JAX environment, draw from the key."
)


def is_compared(row: TimeStep, number: int, episodes: int) -> bool:
    """Rows are kept into a third episode if they can be, since only the first reset has a seed."""
    if number * sum(leaf.nbytes for leaf in jax.tree.leaves(row)) > _MOST_BYTES:
        return False
    return number < (_FEWEST_ROWS if episodes > 2 else _MOST_ROWS)


def check_seeding(subject: Subject, played: list[TimeStep], report: Report) -> None:
    """`played` is how the first copy began, with `SEED`."""
    shared = _shared_generators()
    again = _opening(subject, SEED, len(played))
    if (row := _first_difference(played, again)) is not None:
        when = f"from step {row:,}" if row else "from the start"
        cause = f"The seed is ignored: given the same seed and actions, two runs differed {when}."
        if used := [name for name, state in _shared_generators().items() if state != shared[name]]:
            cause += f" It draws from {' and '.join(used)}, which reset(seed=...) does not seed."
        if subject.is_borrowed and report.wrappers:
            report.warn(
                "seed",
                "Given the same seed and actions, two runs differed. A wrapper that keeps "
                "statistics would explain that, as this one copy had to play both.",
                "To be sure, check a function that makes the environment.",
            )
        else:
            report.error("seed", cause, _CURE)
    elif _starts_vary(played):
        other = _opening(subject, OTHER_SEED, len(played))
        if _first_difference(played, other) is None and _starts_vary(other):
            report.error(
                "seed",
                "The seed is ignored: episodes start in different ways, but two seeds gave the "
                "very same series of them. Every copy, in every run, would repeat it.",
                _CURE,
            )


def _opening(subject: Subject, seed: int, rows: int) -> list[TimeStep]:
    with subject.opened(seed) as player:
        return list(subject.play(player, seed, rows))


def _first_difference(first: Iterable[TimeStep], second: Iterable[TimeStep]) -> int | None:
    pairs = enumerate(zip(first, second, strict=False))
    return next((number for number, pair in pairs if not _is_close(*pair)), None)


def _starts_vary(rows: list[TimeStep]) -> bool:
    starts = [jax.tree.map(lambda x: x[0], row.observation) for row in rows if row.first[0]]
    return not all(_is_close(starts[0], start) for start in starts)


def _is_close(first: object, second: object) -> bool:
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(np.allclose(one, other, atol=1e-6) for one, other in pairs)


def _shared_generators() -> dict[str, bytes]:
    states = {"random": random.getstate(), "numpy.random": np.random.get_state(legacy=False)}
    return {name: pickle.dumps(state) for name, state in states.items()}
