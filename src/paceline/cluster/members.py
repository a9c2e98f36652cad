"""What runs on the cluster for `train`: the lockstep loop, one job at a time."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.agents.agent import Agent, Replay, Rollouts
from paceline.cluster.fleet import ANSWER_WITHIN_SECONDS
from paceline.cluster.wire import Exchange, Shared, Wire, to_host
from paceline.core.stop import Stop
from paceline.core.types import Clock
from paceline.envs.batch import HostBatch
from paceline.envs.crashes import Crashes
from paceline.envs.final_info import FinalInfo
from paceline.envs.sources import Request, Source
from paceline.learner.learner import Learner
from paceline.loops.connect import connect
from paceline.loops.feeds import Fed, Feed, feed_for
from paceline.loops.lockstep import Lockstep
from paceline.loops.loop import Limits
from paceline.loops.pacing import Pacer
from paceline.loops.tally import Episodes
from paceline.replay.packing import Packing
from paceline.replay.ring import Ring, RingState, Row
from paceline.runtime import backend

# A call costs about a millisecond, so replay's bursts of a row or four are sent several at a time.
ROWS_PER_JOB = 32


class Posting(NamedTuple):
    """All that a member needs to set itself up."""

    source: Source
    request: Request
    agent: Agent
    total_steps: int
    threads: int
    max_crashes: int
    crash_reward: float | None


class Order(NamedTuple):
    steps: int  # of the whole run
    version: int
    wants_state: bool = False


@dataclass
class Delivery:
    version: int  # of the weights that the job began with
    steps: int = 0
    episodes: list[Episodes] = field(default_factory=list)  # by steps within the job
    crashes: int = 0
    messages: list[str] = field(default_factory=list)
    updates: int = 0
    metric_sums: Counter[str] = field(default_factory=Counter)
    final_info: list[FinalInfo] = field(default_factory=list)
    payload: Any = None
    state: list[np.ndarray] | None = None


class Runner(ABC):
    job_steps = 0  # a job ends at the first update from there on

    def __init__(self, posting: Posting, shares: bool) -> None:
        backend.start(posting.threads)
        batch, self._messages = posting.source.open(posting.request), list[str]()
        self._batch = batch
        self._crashes = Crashes(posting.max_crashes, posting.crash_reward, self._messages.append)
        self.learner, self._pacer = Learner(posting.agent, batch.spec, shares), Pacer()
        lanes, seed = connect(batch, Stop(), self._crashes), posting.request.seed
        self.loop = Lockstep(self.learner, lanes, seed, posting.total_steps, self._feed_for)

    def work(self, order: Order | None = None, weights: Any = None) -> Delivery | None:
        """Without an order, go on with the last."""
        if order is not None:
            self._order, self._delivery = order, Delivery(order.version)
            self.loop.start_from(self._pull(weights), order.steps)
        delivery, deadline = self._delivery, time.perf_counter() + ANSWER_WITHIN_SECONDS
        while (started := time.perf_counter()) < deadline:
            limits = Limits(self._pacer.rows, self._pacer.updates, self.job_steps - delivery.steps)
            chunk = self.loop.advance(limits)
            self._pacer.learn(chunk.rows, chunk.updates, time.perf_counter() - started)
            self.loop.raise_failure()
            delivery.steps = self.loop.steps - self._order.steps
            if len(ends := chunk.episodes.steps):
                delivery.episodes.append(chunk.episodes._replace(steps=ends - self._order.steps))
            delivery.updates += chunk.updates
            delivery.metric_sums.update(chunk.metric_sums)
            if chunk.at_update and delivery.steps >= self.job_steps:
                return self._completed(delivery)
        return None

    def _warm_up(self) -> None:
        """Compile now, while nothing waits for this member."""
        self.loop.advance(Limits(rows=0))

    def _completed(self, delivery: Delivery) -> Delivery:
        delivery.payload = to_host(self._payload())
        delivery.crashes, self._crashes.total = self._crashes.total, 0
        delivery.messages, self._messages[:] = self._messages.copy(), []
        if isinstance(self._batch, HostBatch) and delivery.episodes:
            delivery.final_info = list(self._batch.take_final_info())
        if self._order.wants_state:
            delivery.state = to_host(jax.tree.leaves(self.loop.state.learner._replace(news=None)))
        return delivery

    def _feed_for(self, learner: Learner, example: Row) -> Feed:
        return feed_for(learner, example)

    @abstractmethod
    def _pull(self, weights: Any) -> Any: ...

    @abstractmethod
    def _payload(self) -> Any: ...


class _Relay(Feed):
    def learn(self, state: Fed, rows: RingState, key: Array, clock: Clock) -> Fed:
        return state


class Collector(Runner):
    """An actor. It delivers its newest rows, packed as the streaming loop stores them."""

    def __init__(self, posting: Posting) -> None:
        super().__init__(posting, shares=False)
        acting = self.loop.state.learner.for_acting()
        self._unpack, self._read = jax.jit(Wire(acting).unpack), jax.jit(self._stamped_rows)
        self.loop.start_from(acting)
        self._warm_up()
        self._is_first = True

    def _feed_for(self, learner: Learner, example: Row) -> Feed:
        needs = learner.needs
        if isinstance(needs, Replay):
            needs, lead = Rollouts(max(needs.rollout, ROWS_PER_JOB)), 0
        else:
            lead = learner.lead + needs.lead
        self._ring = Ring(example, lead + needs.rollout + 1)
        return _Relay(learner, needs, self._ring)

    def _pull(self, weights: Any) -> Any:
        return self._unpack(weights)

    def _payload(self) -> Any:
        rows = self._read(self.loop.state.ring, np.uint32(self._order.version))
        # Replay has been given the row that these follow, unless it is the very first.
        skipped = isinstance(self.learner.needs, Replay) and not self._is_first
        self._is_first = False
        return [np.asarray(array)[int(skipped) :] for array in rows]

    def _stamped_rows(self, state: RingState, version: Array) -> list[Array]:
        rows = self._ring.newest(state, self._ring.capacity - 1)
        stamps = jnp.broadcast_to(version, rows.step.reward.shape)
        rows = rows._replace(extras=rows.extras._replace(version=stamps))
        return jax.vmap(lambda row: Packing(row).pack(row))(rows)


class Trainee(Runner):
    """A learner that collects for itself. It delivers the step that its weights took."""

    def __init__(self, posting: Posting, state: list[np.ndarray]) -> None:
        super().__init__(posting, shares=True)
        own = self.loop.state.learner
        self.loop.start_from(own.holding(state))
        if isinstance(self.learner.needs, Replay):
            self.job_steps = ROWS_PER_JOB
        exchange = Exchange(own)
        self._take, self._push = jax.jit(exchange.pull, donate_argnums=0), jax.jit(exchange.push)
        self._warm_up()

    def _pull(self, weights: Shared) -> Any:
        self._pulled = weights
        return self._take(self.loop.state.learner, weights)

    def _payload(self) -> Shared:
        return self._push(self.loop.state.learner, self._pulled)
