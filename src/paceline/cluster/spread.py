"""Learners for `serve`. The server still answers every client, and deals their lanes out."""

import time
from collections import Counter
from typing import Any, NamedTuple

import jax
import numpy as np

from paceline.agents.agent import Replay
from paceline.cluster.fleet import Fleet
from paceline.cluster.members import ROWS_PER_JOB, Delivery, Order
from paceline.cluster.parameter_server import ParameterServer
from paceline.cluster.settings import ClusterSettings
from paceline.cluster.wire import Exchange, Shared, to_host
from paceline.learner.learner import Learner
from paceline.runtime import backend
from paceline.streams.actor import Arrivals
from paceline.streams.streaming import LearningStream, Plan
from paceline.streams.weights import Version, Weights

_POLL_EVERY_SECONDS = 0.001
_MOST_JOBS_HELD = 8  # for a learner that is being replaced


class Turn(NamedTuple):
    """One row from each of some lanes."""

    lanes: list[int]
    first: list[bool]
    rows: list[np.ndarray]

    @property
    def steps(self) -> int:
        return len(self.first) - sum(self.first)


class Student:
    """On the cluster: the intake that `serve` would have, for a share of the lanes."""

    def __init__(self, learner: Learner, plan: Plan, state: list[np.ndarray], threads: int) -> None:
        backend.start(threads)
        self._stream = LearningStream(learner, plan)
        weights = self._stream.weights
        own, assemble = weights.assemble(weights.latest.arrays), weights.assemble
        weights.publish(jax.tree.leaves(own.holding(state)))
        exchange = Exchange(own)
        self._pull = jax.jit(lambda x, shared: jax.tree.leaves(exchange.pull(assemble(x), shared)))
        self._push = jax.jit(lambda x, pulled: exchange.push(assemble(x), pulled))
        self._lanes = 0

    def work(self, order: Order, pulled: Shared, turns: list[Turn]) -> tuple[Delivery, Counter]:
        stream, weights, intake = self._stream, self._stream.weights, self._stream.intake
        weights.latest = Version(self._pull(weights.latest.arrays, pulled), order.version)
        stream.steps, before = order.steps, intake.fates.copy()
        if (lanes := 1 + max(max(turn.lanes) for turn in turns)) > self._lanes:
            self._lanes = 2 * lanes
            intake.grow(self._lanes)
        for turn in turns:
            if intake.add(Arrivals.of(turn.lanes, turn.first), turn.rows):
                stream.study.notify()
        if stream.study.failure:
            raise stream.study.failure
        fates, (updates, sums) = intake.fates - before, stream.study.take_totals()
        delivery = Delivery(order.version, fates.pop("learned", 0), updates=updates)
        delivery.metric_sums.update(sums)
        delivery.payload = to_host(self._push(weights.latest.arrays, pulled))
        if order.wants_state:
            state = weights.assemble(weights.latest.arrays)._replace(news=None)
            delivery.state = to_host(jax.tree.leaves(state))
        return delivery, fates


class Spread(ParameterServer):
    """A lane's rows all go to one learner. Clients wait when theirs falls a job behind."""

    fleet: Fleet
    stream: LearningStream

    def __init__(
        self, learner: Learner, weights: Weights, settings: ClusterSettings, envs: int
    ) -> None:
        """Each learner takes the rollouts of `envs` lanes for an update."""
        super().__init__(learner, weights, settings)
        needs, count = learner.needs, settings.members
        self._job_rows = ROWS_PER_JOB if isinstance(needs, Replay) else needs.rollout * envs
        self._turns: list[list[Turn]] = [[] for _ in range(count)]
        self._held = [0] * count
        self._round: dict[int, Delivery] = {}
        self._polled_at = 0.0

    def add(self, arrivals: Arrivals, rows: list[np.ndarray]) -> bool:
        count, places = len(self._turns), dict[int, list[int]]()
        for place, lane in enumerate(arrivals.lanes):
            places.setdefault(lane % count, []).append(place)
        for slot, taken in places.items():
            lanes = [arrivals.lanes[place] // count for place in taken]
            first = [arrivals.first[place] for place in taken]
            self._turns[slot].append(Turn(lanes, first, [array[taken] for array in rows]))
            self._held[slot] += len(taken)
            if self._held[slot] >= self._job_rows:
                self._send(slot)
        if time.perf_counter() > self._polled_at + _POLL_EVERY_SECONDS:
            self._collect(0)
        return bool(self.queue)

    def waiting_steps(self) -> int:
        return self.stream.steps - self.fates.total()

    def gauges(self) -> dict[str, Any]:
        return super().gauges() | self.fleet.gauges()

    def _send(self, slot: int) -> None:
        self._await(slot)
        if slot in self._round:  # others may have no clients, so the round cannot wait for them
            for other in range(len(self._turns)):
                self._await(other)
            self._close_round()
        member, turns = self.fleet.members[slot], self._turns[slot]
        if member.is_ready and member.call is None:
            self.fleet.call(member, *self.order(self.stream.steps), turns)
            self._turns[slot], self._held[slot] = [], 0
        # A new learner can take lanes up in mid-episode, but a late one needs them whole.
        while not member.is_ready and self._held[slot] > _MOST_JOBS_HELD * self._job_rows:
            oldest = turns.pop(0)
            self._held[slot] -= len(oldest.lanes)
            self.fates["dropped"] += oldest.steps

    def _await(self, slot: int) -> None:
        while self.fleet.is_expected(self.fleet.members[slot]):
            self._collect(0.05)

    def _collect(self, seconds: float) -> None:
        for member, (delivery, fates) in self.fleet.wait(seconds):
            self.fates.update(fates)
            if self.lag_of(delivery) > self.max_lag:
                self.reject(delivery)
            elif self.averages:
                self._round[member.slot] = delivery
            else:
                self.apply([delivery])
        if len(self._round) == len(self._turns):
            self._close_round()
        self._polled_at = time.perf_counter()

    def _close_round(self) -> None:
        if self._round:
            self.apply(list(self._round.values()))
            self._round.clear()
