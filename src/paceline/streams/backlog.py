"""Replay from lanes of any number and speed. Rows go to the ring in small parcels."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.agents.agent import Replay
from paceline.core.types import Clock, PyTree
from paceline.learner.learner import Learner
from paceline.loops.feeds import Fed, ReplayFeed, Totals
from paceline.maths.trees import select
from paceline.replay.linked_ring import LinkedRing
from paceline.replay.ring import Row
from paceline.runtime.compiling import compiled
from paceline.storage.archive import Reader, Writer
from paceline.streams.actor import Arrivals, blank_step
from paceline.streams.intake import Intake
from paceline.streams.occasions import key_and_clock
from paceline.streams.weights import Weights

_PARCEL_ROWS = 64
_MOST_QUEUED = 256
_LOST = -(2**63)


@dataclass
class Parcel:
    rows: list[np.ndarray]  # the last holds the links
    count: int = 0
    steps: int = 0


class Backlog(Intake):
    def __init__(
        self,
        learner: Learner,
        needs: Replay,
        weights: Weights,
        example: Row,
        envs: int,
        seed: np.ndarray,
        realtime: bool,
    ) -> None:
        """Learns after as many rows as a rollout of `envs` lanes has."""
        super().__init__(seed)
        self._weights, self._realtime = weights, realtime
        self._feed = ReplayFeed(learner, needs, example, LinkedRing, _PARCEL_ROWS)
        self._enough = min(needs.rollout * envs, _PARCEL_ROWS)
        self._parcel, self._stored = self._empty_parcel(), 0
        self._windows: list[deque[int]] = []  # for each lane, the numbers of its last rows
        self._window_rows = self._feed.sampler.length + 1
        self.most_lanes = max(1, self._feed.ring.capacity // (2 * self._window_rows))

        store = jax.jit(lambda: (self._feed.ring.init(blank_step(learner.spec)), self._feed.init()))
        self._store = store()
        arguments = self._arguments(self._parcel, Clock(*np.zeros(2)), False)
        self._program = compiled(self._replay, *arguments, donates_first=True)
        self.metric_names = self._feed.metric_names

    def grow(self, lanes: int) -> None:
        self._windows += [deque(maxlen=self._window_rows) for _ in range(len(self._windows), lanes)]

    def add(self, arrivals: Arrivals, rows: list[np.ndarray]) -> bool:
        lanes, start, submitted = arrivals.lanes, 0, False
        if len(self.queue) >= _MOST_QUEUED:
            for lane in lanes:
                self._windows[lane].append(_LOST)
            self.fates["dropped"] += len(lanes) - int(sum(arrivals.first))
            return False
        while start < len(lanes):
            parcel = self._parcel
            part = slice(start, min(len(lanes), start + _PARCEL_ROWS - parcel.count))
            count = part.stop - start
            given = (
                *(array[part] for array in rows),
                self._link(lanes[part], arrivals.first[part]),
            )
            for room, values in zip(parcel.rows, given, strict=True):
                room[parcel.count : parcel.count + count] = values
            parcel.count += count
            start = part.stop
            if parcel.count >= (_PARCEL_ROWS if self.queue else self._enough):
                self.queue.append(parcel)
                self._parcel, submitted = self._empty_parcel(), True
        return submitted

    def learn(self, batch: Parcel, clock: Clock) -> Totals:
        keeps_up = not (self._realtime and self.queue)  # or its updates are forgone
        self._store, arrays, totals = self._program(*self._arguments(batch, clock, keeps_up))
        self._weights.publish(jax.block_until_ready(arrays))
        self.fates["learned"] += batch.steps
        return totals

    def waiting_steps(self) -> int:
        return sum(parcel.steps for parcel in (self._parcel, *self.queue.copy()))

    def save(self, archive: Writer) -> None:
        super().save(archive)
        self._feed.save(archive, *self._store)

    def restore(self, archive: Reader) -> None:
        super().restore(archive)
        self._store = self._feed.restore(archive, *self._store)

    def _link(self, lanes: list[int], first: list[bool]) -> list[int]:
        """Number the rows, and count the steps among them."""
        links, capacity = [], self._feed.ring.capacity
        for lane, begins in zip(lanes, first, strict=True):
            window = self._windows[lane]
            links.append(min(self._stored - window[-1], capacity) if window else 0)
            window.append(self._stored)
            self._stored += 1
            if begins:
                continue
            if self._stored - window[0] > capacity:  # the others have overwritten its past
                self.fates["dropped"] += 1
            else:
                self._parcel.steps += 1
        return links

    def _empty_parcel(self) -> Parcel:
        links = np.zeros(_PARCEL_ROWS, np.int32)
        return Parcel([*self._feed.ring.packing.zeros(_PARCEL_ROWS), links])

    def _arguments(self, parcel: Parcel, clock: Clock, learns: bool) -> tuple[Any, ...]:
        control = np.array([parcel.count, learns, *self._occasions.next(clock)], np.uint32)
        return self._store, self._weights.latest.arrays, parcel.rows, control

    def _replay(
        self, store: PyTree, arrays: Any, parcel: list[Array], control: Array
    ) -> tuple[PyTree, list[Array], Totals]:
        ring, sampler = self._feed.ring, self._feed.sampler
        count, learns = control[0].astype(jnp.int32), control[1] > 0

        def push(row: Array, store: PyTree) -> PyTree:
            rows = ring.push_packed(store[0], [array[row][None] for array in parcel])
            return rows, store[1]._replace(sampler=sampler.admit(store[1].sampler, rows, 1))

        rows, feed = jax.lax.fori_loop(0, count, push, store)
        ages = jnp.arange(_PARCEL_ROWS)
        fresh = ring.columns(rows, (rows.head - 1 - ages) % ring.capacity, 0 * ages, 1)
        fresh = fresh._replace(weight=fresh.weight * (ages < count)[None])
        start = Fed(self._weights.assemble(arrays), feed, Totals.empty())
        fed = self._feed.replay(start, rows, fresh, *key_and_clock(control[2:]), learns)
        learner = select(fed.totals.sound, fed.learner, start.learner)
        return (rows, fed.feed), jax.tree.leaves(learner), fed.totals
