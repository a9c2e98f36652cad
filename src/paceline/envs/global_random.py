"""Seeding `random` and `numpy.random`, which many environments draw from instead of `np_random`."""

import functools
import random
from collections.abc import Callable
from typing import Any

import numpy as np


class BorrowedRandom:
    """In the training process, copies share the program's, which gets them back as they were."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._programs: tuple[Any, Any] | None = None

    def seed(self, seed: int) -> None:
        if self._is_wanted:
            self._programs = self._programs or (random.getstate(), np.random.get_bit_generator())
            first, second = _hashed([seed])
            random.seed(first)
            np.random.set_bit_generator(np.random.MT19937(second))

    def give_back(self) -> None:
        if self._programs is not None:
            random.setstate(self._programs[0])
            np.random.set_bit_generator(self._programs[1])
            self._programs = None


class RandomPerCopy:
    """In a worker, each copy has its own, or results would depend on the number of workers.

    It replaces the functions of both modules, so it must come before the user's imports.
    """

    def __init__(self, current_copy: Callable[[], int]) -> None:
        self._current_copy = current_copy
        self._generators: dict[int, tuple[random.Random, np.random.RandomState]] = {}
        self._used: set[int] = set()  # since they were seeded
        self.seed(0, [0])
        for kind, module in enumerate((random, np.random)):
            for name in module.__all__:
                if hasattr(self._generators[0][kind], name):
                    forward = self._forwarding(kind, name)
                    setattr(module, name, functools.wraps(getattr(module, name))(forward))

    def seed(self, copy: int, entropy: list[int]) -> None:
        first, second = _hashed(entropy)
        self._generators[copy] = random.Random(first), np.random.RandomState(second)
        self._used.discard(copy)
        if copy == 0:  # SciPy draws from the generator behind NumPy's functions, which all share
            np.random.set_bit_generator(np.random.PCG64(second))

    def state(self, copy: int) -> list[Any] | None:
        """None for a copy that has not drawn, which spares most environments the cost."""
        pythons, numpys = self._generators[copy]
        return [pythons.getstate(), numpys.get_state(legacy=False)] if copy in self._used else None

    def restore(self, copy: int, state: list[Any]) -> None:
        """From a `state` that has been through JSON."""
        (version, words, spare), numpy_state = state
        self._generators[copy][0].setstate((version, tuple(words), spare))
        self._generators[copy][1].set_state(numpy_state)
        self._used.add(copy)

    def _forwarding(self, kind: int, name: str) -> Callable[..., Any]:
        def forward(*arguments: Any, **keywords: Any) -> Any:
            self._used.add(copy := self._current_copy())
            generator = self._generators[copy][kind]
            return getattr(generator, name)(*arguments, **keywords)

        return forward


def _hashed(entropy: list[int]) -> list[int]:
    """Or `random.random()` would repeat a generator that the copy seeds likewise."""
    return np.random.SeedSequence(entropy, spawn_key=[1]).generate_state(2).tolist()
