"""The numbers in the `info` of the steps that end episodes."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

MOST_NAMES = 64
_PREFIX = "info"
_DEEPEST = 8  # a dict may hold itself
_LARGEST = float(np.finfo(np.float32).max)  # so that no sum overflows


class FinalInfo(msgspec.Struct):
    """A total and a count for each name. The first names to come keep their places."""

    sums: dict[str, tuple[float, int]] = {}

    def add(self, value: Any, name: str = _PREFIX, depth: int = 0) -> None:
        """One copy's `info`, or a part of it."""
        if getattr(value, "shape", None) == () and hasattr(value, "item"):
            value = value.item()
        if isinstance(value, float | int):
            if abs(value) <= _LARGEST:  # which NaN is not
                self._count(name, value, 1)
        elif isinstance(value, Mapping) and depth < _DEEPEST:
            for key, part in value.items():
                self.add(part, f"{name}/{key}", depth + 1)

    def add_batch(self, batch: Any, ended: np.ndarray, name: str = _PREFIX, depth: int = 0) -> None:
        """A `VectorEnv`'s `info`, in which `_key` may say which copies gave `key`."""
        if isinstance(batch, Mapping) and depth < _DEEPEST:
            for key, part in batch.items():
                if not (str(key).startswith("_") and key[1:] in batch):
                    gave = batch.get(f"_{key}")
                    rows = ended if gave is None else np.logical_and(ended, gave)
                    self.add_batch(part, rows, f"{name}/{key}", depth + 1)
        elif getattr(batch, "shape", None) == ended.shape:
            for value in np.asarray(batch)[ended].tolist():
                self.add(value, name, depth)

    def merge(self, parts: Iterable[FinalInfo]) -> None:
        for part in parts:
            for name, (total, count) in part.sums.items():
                self._count(name, total, count)

    def take_means(self) -> dict[str, float]:
        """Of each since the last call."""
        sums, self.sums = self.sums, dict.fromkeys(self.sums, (0.0, 0))
        return {name: total / count for name, (total, count) in sums.items() if count}

    def _count(self, name: str, total: float, count: int) -> None:
        if name in self.sums or len(self.sums) < MOST_NAMES:
            earlier_total, earlier_count = self.sums.get(name, (0.0, 0))
            self.sums[name] = earlier_total + total, earlier_count + count
