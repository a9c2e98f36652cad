"""What happens once a rollout is in the ring: an update on it, or some updates on replay."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Replay, Rollouts
from paceline.core.errors import UsageError
from paceline.core.types import Clock, Metrics, PyTree, Unroll
from paceline.learner.learner import Learner, LearnerState
from paceline.maths.trees import materialized
from paceline.replay.ring import Ring, RingState, Row
from paceline.replay.samplers import PrioritizedSampler, UniformSampler
from paceline.runtime import backend
from paceline.storage.archive import MisfitError, Reader, Writer

MOST_METRICS = 32


class Totals(NamedTuple):
    """Sums over updates. The metrics have a fixed room, as their names are only known later."""

    updates: Array
    metrics: Array

    @classmethod
    def empty(cls) -> Totals:
        return cls(jnp.int32(0), jnp.zeros(MOST_METRICS))

    @property
    def sound(self) -> Array:
        """If not, what the updates made of the learner must be dropped."""
        return jnp.isfinite(self.metrics.sum())

    def add(self, metrics: Metrics) -> Totals:
        if len(metrics) > MOST_METRICS:
            raise UsageError(f"An update may report {MOST_METRICS} metrics, not {len(metrics)}.")
        values = jnp.pad(jnp.array(list(metrics.values())), (0, MOST_METRICS - len(metrics)))
        return Totals(self.updates + 1, self.metrics + values)


class Fed(NamedTuple):
    learner: LearnerState
    feed: PyTree
    totals: Totals


class Feed:
    """Learns from each rollout as it stands."""

    def __init__(self, learner: Learner, needs: Rollouts | Replay, ring: Ring) -> None:
        _check_fits(ring)
        self.learner, self.rollout, self.ring = learner, needs.rollout, ring
        self.metric_names: list[str] = []  # known once `learn` has been traced

    def init(self) -> PyTree:
        return None

    def learn(self, state: Fed, rows: RingState, key: Array, clock: Clock) -> Fed:
        fresh = self.ring.latest(rows, self.rollout)
        unroll = self.ring.latest(rows, self.ring.capacity - 1)
        learned = self.learner.update_fresh(state.learner, fresh, unroll, key, clock)
        return Fed(learned.state, None, self._add(state.totals, learned.metrics))

    def save(self, archive: Writer, rows: RingState, state: PyTree) -> None:
        """Only the part that has been filled."""
        archive.record("row_layout", self.ring.packing.description)
        share = int(rows.filled) / self.ring.capacity
        archive.tree("rows", rows, share)
        archive.tree("feed", state, share)

    def restore(self, archive: Reader, rows: RingState, state: PyTree) -> tuple[RingState, PyTree]:
        if archive.record("row_layout", list) != self.ring.packing.description:
            raise MisfitError("The checkpoint's rows hold other fields than this algorithm stores.")
        return archive.tree("rows", rows), archive.tree("feed", state)

    def _add(self, totals: Totals, metrics: Metrics) -> Totals:
        self.metric_names = list(metrics)
        return totals.add(metrics)


class ReplayState(NamedTuple):
    sampler: PyTree
    credit: Array  # the part of an update that is owed


class ReplayFeed(Feed):
    """Holds `updates_per_step` over real steps, once the warm-up is over."""

    def __init__(
        self, learner: Learner, needs: Replay, example: Row, kind: type[Ring], burst: int
    ) -> None:
        """Up to `burst` rows are pushed between one look at the ring and the next."""
        length, lanes = learner.lead + needs.length, len(example.step.reward)
        capacity = max(-(-needs.capacity // lanes), length + burst + 1)
        super().__init__(learner, needs, kind(example, capacity))
        self.needs = needs
        self.sampler = UniformSampler(self.ring, length, needs.columns)
        if needs.alpha:
            self.sampler = PrioritizedSampler(
                self.ring, length, needs.columns, needs.alpha, needs.beta
            )

    def init(self) -> ReplayState:
        return ReplayState(self.sampler.init(), jnp.float32(0))

    def learn(self, state: Fed, rows: RingState, key: Array, clock: Clock) -> Fed:
        admitted = self.sampler.admit(state.feed.sampler, rows, self.rollout)
        state = state._replace(feed=state.feed._replace(sampler=admitted))
        return self.replay(state, rows, self.ring.latest(rows, self.rollout), key, clock)

    def replay(
        self,
        state: Fed,
        rows: RingState,
        fresh: Unroll,
        key: Array,
        clock: Clock,
        has_time: Array | bool = True,
    ) -> Fed:
        """Observe rows that the sampler has admitted, and make the updates that they earn.

        A check of each would take a twentieth of its time, so that is left to `Totals.sound`.
        """
        earning = (clock.steps - float(self.needs.warmup)).clip(0, fresh.weight.sum())
        credit = state.feed.credit + earning * self.needs.updates_per_step
        due = jnp.floor(credit + 1e-4)  # ten times 0.1 must come to one update

        def update(number: Array, state: Fed) -> Fed:
            own_key = jax.random.fold_in(*materialized((key, number)))
            sample_key, update_key = jax.random.split(own_key)
            unroll, slots = self.sampler.draw(state.feed, rows, sample_key, clock)

            def learn(_: Array, state: Fed) -> Fed:
                learned = self.learner.update(state.learner, unroll, update_key, clock)
                sampler = self.sampler.rate(state.feed, slots, learned.errors)
                return Fed(learned.state, sampler, self._add(state.totals, learned.metrics))

            # Once, or for padding alone not at all. Unlike `cond`, a loop works in place.
            return jax.lax.fori_loop(0, unroll.weight.any().astype(jnp.int32), learn, state)

        # The run's warm-up may be long over when a learner with an empty ring joins it.
        has_time &= rows.filled >= min(self.needs.warmup // self.ring.lanes, self.ring.capacity)
        observed = self.learner.observe(state.learner, fresh)
        start = Fed(observed, state.feed.sampler, state.totals)
        state = jax.lax.fori_loop(0, due.astype(jnp.int32) * has_time, update, start)
        return state._replace(feed=ReplayState(state.feed, credit - due))


type MakeFeed = Callable[[Learner, Row], Feed]


def feed_for(learner: Learner, example: Row) -> Feed:
    needs = learner.needs
    if isinstance(needs, Replay):
        return ReplayFeed(learner, needs, example, Ring, needs.rollout)
    return Feed(learner, needs, Ring(example, learner.lead + needs.lead + needs.rollout + 1))


def _check_fits(ring: Ring) -> None:
    rows, free = ring.capacity * ring.lanes, backend.free_memory()
    if rows >= 2**30:
        raise UsageError(f"{rows:,} rows are more than can be stored. The limit is {2**30:,}.")
    if ring.nbytes > free:
        raise UsageError(
            f"Storing {rows:,} rows takes {ring.nbytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB "
            "are free. Lower buffer_size, rollout or envs."
        )
