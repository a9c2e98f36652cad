"""Rollouts from lanes of any number and speed.

A column is a lane's last `rollout` transitions. An update takes every lane that has news, so
nothing waits for a slow one: its column reaches back over used rows, at no weight.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from paceline.agents.agent import Rollouts
from paceline.core.types import Clock
from paceline.learner.learner import Learner
from paceline.loops.feeds import Totals
from paceline.maths.trees import index
from paceline.replay.packing import Packing
from paceline.replay.ring import as_unroll
from paceline.runtime.compiling import compiled
from paceline.streams.actor import Arrivals, grown
from paceline.streams.intake import Intake
from paceline.streams.occasions import WORDS, key_and_clock
from paceline.streams.weights import Weights

_MOST_QUEUED = 2


class Batch(NamedTuple):
    rows: list[np.ndarray]  # [window, columns, width]
    fresh: np.ndarray  # [rollout, columns]: the real steps that no update has seen


class Columns(Intake):
    def __init__(
        self,
        learner: Learner,
        needs: Rollouts,
        weights: Weights,
        packing: Packing,
        columns: int,
        seed: np.ndarray,
    ) -> None:
        """An update takes about `columns` full columns, or one for each lane if that is more."""
        super().__init__(seed)
        self._learner, self._needs, self._weights, self._packing = learner, needs, weights, packing
        self._usual, self._lead = columns, learner.lead + needs.lead
        self._window = self._lead + needs.rollout + 1
        self._recent = packing.zeros(0)  # a ring of `window` rows for each lane, end to end
        self._heads: list[int] = []
        self._news: dict[int, int] = {}  # for each lane, its rows that are in no column yet
        self._closed: list[Batch] = []
        self._closed_columns = self._gathered = 0
        self._contributors: set[int] = set()
        self._programs: dict[int, Callable[..., Any]] = {}
        self._program(columns)

    @property
    def lane_bytes(self) -> int:
        return (2 + _MOST_QUEUED) * self._window * self._packing.row_bytes

    def grow(self, lanes: int) -> None:
        old = len(self._recent[0])
        self._recent = grown(self._recent, lanes * self._window)
        self._packing.views(self._recent).step.last[old:] = True
        self._heads += [0] * (lanes - len(self._heads))

    def add(self, arrivals: Arrivals, rows: list[np.ndarray]) -> bool:
        heads, news, window, rollout = self._heads, self._news, self._window, self._needs.rollout
        places, full = [], []
        for lane in arrivals.lanes:
            places.append(lane * window + heads[lane])
            heads[lane] = (heads[lane] + 1) % window
            news[lane] = count = news.get(lane, 0) + 1
            if count == rollout:
                full.append(lane)
        at = np.array(places)
        for recent, new in zip(self._recent, rows, strict=True):
            recent[at] = new
        self._gathered += len(places)
        if not full:
            return False
        self._close(full)
        return self._is_due(len(full)) and self._submit()

    def add_columns(self, blocks: list[list[np.ndarray]]) -> None:
        """Whole columns that were collected elsewhere, as one update."""
        rows = [np.concatenate(parts, axis=1) for parts in zip(*blocks, strict=True)]
        self.queue.append(Batch(rows, self._real_steps(rows)))

    def learn(self, batch: Batch, clock: Clock) -> Totals | None:
        arrays, version = self._weights.latest
        lags = np.uint32(version) - self._packing.views(batch.rows).extras.version[self._lead + 1 :]
        usable = batch.fresh & (lags <= self._needs.max_lag)
        real, learned = int(batch.fresh.sum()), int(usable.sum())
        if 4 * learned <= real or not learned:  # too few for a step of the usual quality
            self.fates["stale"] += real
            return None
        with self.compiling:
            program = self._program(usable.shape[1])
        arrays, totals = program(arrays, *batch, usable, self._occasions.next(clock))
        self._weights.publish(jax.block_until_ready(arrays))
        self.lag_sum += int(lags[usable].sum())
        self.fates.update(learned=learned, stale=real - learned)
        return totals

    def waiting_steps(self) -> int:
        batches = (*self._closed, *self.queue.copy(), self._columns_of(list(self._news)))
        return sum(int(batch.fresh.sum()) for batch in batches)

    def _is_due(self, filled: int) -> bool:
        """Whether there are enough rows, or half enough and more would need a larger shape."""
        taken, rollout = self._closed_columns + len(self._news), self._needs.rollout
        lanes = len(self._contributors | self._news.keys())
        if self._gathered >= rollout * max(self._usual, lanes):
            return True
        return (
            taken + filled > self._shape_for(taken) and 2 * self._gathered >= rollout * self._usual
        )

    def _shape_for(self, columns: int) -> int:
        return self._usual << ((columns - 1) // self._usual).bit_length()

    def _close(self, lanes: list[int]) -> None:
        self._closed.append(self._columns_of(lanes))
        self._closed_columns += len(lanes)
        self._contributors.update(lanes)
        for lane in lanes:
            del self._news[lane]

    def _columns_of(self, lanes: list[int]) -> Batch:
        window, rollout = self._window, self._needs.rollout
        heads, news = (np.array([of[i] for i in lanes], int) for of in (self._heads, self._news))
        at = np.array(lanes, int) * window + (heads + np.arange(window)[:, None]) % window
        rows = [recent[at] for recent in self._recent]
        return Batch(rows, self._real_steps(rows) & (np.arange(rollout)[:, None] >= rollout - news))

    def _real_steps(self, rows: list[np.ndarray]) -> np.ndarray:
        return self._packing.views([array[self._lead + 1 :] for array in rows]).step.first == 0

    def _submit(self) -> bool:
        self._close(list(self._news))
        spare = self._shape_for(self._closed_columns) - self._closed_columns
        parts = [*self._closed, self._blank(spare)]
        batch = jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=1), *parts)
        self._closed, self._closed_columns, self._gathered = [], 0, 0
        self._contributors.clear()
        if len(self.queue) < _MOST_QUEUED:
            self.queue.append(batch)
        else:
            self.fates["dropped"] += int(batch.fresh.sum())
        return True

    def _blank(self, columns: int) -> Batch:
        rows = self._packing.zeros(self._window, columns)
        self._packing.views(rows).step.last[:] = True
        return Batch(rows, np.zeros((self._needs.rollout, columns), bool))

    def _program(self, columns: int) -> Callable[..., Any]:
        if columns not in self._programs:
            rows, fresh = self._blank(columns)
            given = (self._weights.latest.arrays, rows, fresh, fresh, np.zeros(WORDS, np.uint32))
            self._programs[columns] = compiled(self._update, *given)
        return self._programs[columns]

    def _update(
        self, arrays: Any, rows: Any, fresh: Array, usable: Array, occasion: Array
    ) -> tuple[list[Array], Totals]:
        whole, news = as_unroll(self._packing.unpack(rows)), slice(self._lead, None)
        observed = index(whole, news)._replace(weight=whole.weight[news] * fresh)
        unroll = whole._replace(weight=whole.weight.at[news].multiply(usable))
        learned = self._learner.update_fresh(
            self._weights.assemble(arrays), observed, unroll, *key_and_clock(occasion)
        )
        self.metric_names = list(learned.metrics)
        return jax.tree.leaves(learned.state), Totals.empty().add(learned.metrics)
