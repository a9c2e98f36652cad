"""Driving the streaming loop with what the members of a fleet deliver."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax

from paceline.agents.agent import Rollouts
from paceline.cluster.fleet import Fleet, Member, sendable
from paceline.cluster.members import Delivery, Order
from paceline.cluster.parameter_server import ParameterServer
from paceline.cluster.wire import Wire, to_host
from paceline.core.stop import Stop
from paceline.envs.crashes import Crashes
from paceline.envs.final_info import FinalInfo
from paceline.streams.actor import Arrivals
from paceline.streams.backlog import Backlog
from paceline.streams.columns import Columns
from paceline.streams.streaming import LearningStream

_POLL_SECONDS = 0.05


class FleetDriver(ABC):
    """An update takes `needed` deliveries, from whichever members are there to make them.

    A job is a fixed number of rows, not of episodes, so the budget is exact and favours none.
    """

    is_exhausted = False
    needed: int
    max_lag: int
    most_under_way: int
    is_eager = False  # whether jobs go out before the update that is due, and not after it

    def __init__(
        self, fleet: Fleet, lanes: int, stop: Stop, crashes: Crashes, say: Callable[[str], None]
    ) -> None:
        """Each member has `lanes` copies of the environment."""
        self._fleet, self._lanes, self._stop, self._crashes = fleet, lanes, stop, crashes
        self._gathered: list[tuple[int, Delivery]] = []
        self._final_info = FinalInfo()
        self._say, self._said = say, set[str]()

    def attach(self, stream: LearningStream) -> None:
        self._stream = stream
        for _ in range(self._lanes * len(self._fleet.members)):
            stream.open()

    def drive(self, seconds: float) -> None:
        stream, deadline = self._stream, time.perf_counter() + seconds
        while not (stream.wants_pause or self._stop.requested) and time.perf_counter() < deadline:
            if len(self._gathered) < self.needed:
                self._dispatch()
                for member, delivery in self._fleet.wait(_POLL_SECONDS):
                    self._receive(member, delivery)
            self._drop_stale()
            if self.is_eager:
                self._dispatch()
            if len(self._gathered) >= self.needed:
                taken, self._gathered = self._gathered[: self.needed], self._gathered[self.needed :]
                self._submit(sorted(taken, key=lambda pair: pair[0]))
                stream.settle()

    def raise_failure(self) -> None:
        """`drive` raises at once, as it holds nothing that would be lost."""
        return

    def gauges(self) -> dict[str, Any]:
        return self._final_info.take_means() | self._fleet.gauges()

    def _dispatch(self) -> None:
        fleet = self._fleet
        expected = sum(map(fleet.is_expected, fleet.members))
        room = self.most_under_way - len(self._gathered) - expected
        idle = sorted((m for m in fleet.ready if m.call is None), key=lambda m: m.called_at)
        for member in idle[: max(0, room)]:
            fleet.call(member, *self._order())

    def _receive(self, member: Member, delivery: Delivery) -> None:
        self._gathered.append((member.slot, delivery))
        self._crashes.total += delivery.crashes
        self._final_info.merge(delivery.final_info)
        for message in set(delivery.messages) - self._said:
            self._said.add(message)
            self._say(message)

    def _drop_stale(self) -> None:
        version, fresh = self._stream.weights.latest.number, []
        for slot, delivery in self._gathered:
            if (version - delivery.version) % 2**32 <= self.max_lag:
                fresh.append((slot, delivery))
            else:
                self._stream.count(delivery.steps, delivery.episodes)
                self._reject(delivery)
        self._gathered = fresh

    def _submit(self, taken: list[tuple[int, Delivery]]) -> None:
        for _, delivery in taken:
            self._stream.count(delivery.steps, delivery.episodes)
        self._hand_in(taken)

    def _reject(self, delivery: Delivery) -> None:
        self._stream.intake.fates["stale"] += delivery.steps

    @abstractmethod
    def _order(self) -> tuple[Order, Any]: ...

    @abstractmethod
    def _hand_in(self, taken: list[tuple[int, Delivery]]) -> None: ...


class ActorDriver(FleetDriver):
    def attach(self, stream: LearningStream) -> None:
        super().attach(stream)
        weights, count, needs = stream.weights, len(self._fleet.members), stream.needs
        self.needed, self.max_lag = 1, 2**32
        if isinstance(needs, Rollouts):
            self.needed, self.max_lag = count, needs.max_lag
        self.is_eager = self.max_lag > 0
        self.most_under_way = count * (1 + self.is_eager)
        wire = Wire(weights.assemble(weights.latest.arrays).for_acting())
        self._pack = jax.jit(lambda arrays: wire.pack(weights.assemble(arrays).for_acting()))
        self._packed: tuple[int, Any] = (-1, None)

    def _order(self) -> tuple[Order, Any]:
        arrays, version = self._stream.weights.latest
        if self._packed[0] != version:
            packed = to_host(self._pack(arrays))
            self._packed = version, sendable(packed, sum(array.nbytes for array in packed))
        return Order(self._stream.steps, version), self._packed[1]

    def _hand_in(self, taken: list[tuple[int, Delivery]]) -> None:
        intake = self._stream.intake
        if isinstance(intake, Columns):
            intake.add_columns([delivery.payload for _, delivery in taken])
            return
        assert isinstance(intake, Backlog)
        for slot, delivery in taken:
            rows = [array.reshape(-1, array.shape[-1]) for array in delivery.payload]
            own = range(slot * self._lanes, (slot + 1) * self._lanes)
            first = self._stream.actor.packing.views(rows).step.first.tolist()
            intake.add(Arrivals.of([*own] * len(delivery.payload[0]), first), rows)


class LearnerDriver(FleetDriver):
    def attach(self, stream: LearningStream) -> None:
        super().attach(stream)
        assert isinstance(stream.intake, ParameterServer)
        self._server, self.most_under_way = stream.intake, len(self._fleet.members)
        averages = self._server.averages
        self.needed = self.most_under_way if averages else 1
        self.max_lag = 0 if averages else self._server.max_lag
        # A job that began now would be refused, were all the others to arrive before it.
        self.most_under_way = min(self.most_under_way, self.needed + self.max_lag)

    def _order(self) -> tuple[Order, Any]:
        return self._server.order(self._stream.steps)

    def _hand_in(self, taken: list[tuple[int, Delivery]]) -> None:
        self._server.apply([delivery for _, delivery in taken])

    def _reject(self, delivery: Delivery) -> None:
        self._server.reject(delivery)
