"""The global weights, and the ways in which learners' steps are combined into them.

A step is whatever an agent's `update` did to its weights, so this serves any agent.
"""

import time
from collections import Counter
from typing import Any

import jax
import numpy as np

from paceline.cluster.fleet import sendable
from paceline.cluster.members import Delivery, Order
from paceline.cluster.settings import ClusterSettings
from paceline.cluster.wire import Exchange, Shared, to_host
from paceline.core.types import Clock
from paceline.learner.learner import Learner
from paceline.loops.feeds import Totals
from paceline.storage.archive import Reader, Writer
from paceline.streams.actor import Arrivals
from paceline.streams.intake import Intake
from paceline.streams.weights import Weights

_LAG_PER_LEARNER = 4
# Optimisers and targets are fetched this often, for checkpoints and for replacements.
_SECONDS_BETWEEN_STATES = 2.0
# The adaptive form of Zheng et al. 2017 (arXiv:1609.08326), DC-ASGD-a.
_COMPENSATION = 2.0
_DECAY = 0.95


def compensated(
    step: np.ndarray, drift: np.ndarray, mean_square: np.ndarray, strength: float
) -> np.ndarray:
    """The step as it would have been from weights that have since moved by `drift`.

    The gradient's square stands in for the curvature. Divided by its running size, it can be
    taken from the step, as the learning rate cancels.
    """
    return step - strength * step * step / (np.sqrt(mean_square) + 1e-12) * drift


class ParameterServer(Intake):
    """Steps are applied as they are handed in. The queue only takes their metrics onward."""

    def __init__(self, learner: Learner, weights: Weights, settings: ClusterSettings) -> None:
        super().__init__(np.zeros(2, int))
        self.metric_names, self._weights, self._settings = [], weights, settings
        given, self.averages = settings.max_lag, settings.combine == "average"
        self.max_lag = _LAG_PER_LEARNER * settings.members if given is None else given
        # Passes over a rollout all head for one optimum, and a sum of such steps would overshoot.
        self._discounts_lag = getattr(learner.agent, "epochs", 1) > 1
        exchange, assemble = Exchange(weights.assemble(weights.latest.arrays)), weights.assemble
        self._offer = jax.jit(lambda arrays: exchange.offer(assemble(arrays)))
        self._absorb = jax.jit(lambda x, step: jax.tree.leaves(exchange.absorb(assemble(x), step)))
        self._adopt = jax.jit(lambda x, shared: jax.tree.leaves(exchange.pull(assemble(x), shared)))
        self._offers: dict[int, tuple[Shared, Any]] = {}  # by version
        self._mean_square = np.zeros_like(self._offer(weights.latest.arrays).weights)
        self._state_asked_at, self._staleness = 0.0, Counter[int]()
        self.rejected = 0

    @property
    def state(self) -> list[np.ndarray]:
        return to_host(self._weights.latest.arrays)

    def order(self, steps: int) -> tuple[Order, Any]:
        wants_state = time.monotonic() > self._state_asked_at + _SECONDS_BETWEEN_STATES
        if wants_state:
            self._state_asked_at = time.monotonic()
        return Order(steps, self._weights.latest.number, wants_state), self._current()[1]

    def lag_of(self, delivery: Delivery) -> int:
        return (self._weights.latest.number - delivery.version) % 2**32

    def apply(self, deliveries: list[Delivery]) -> None:
        """The mean of these steps, as one new version."""
        arrays, learned = (
            self._weights.latest.arrays,
            max(1, sum(d.updates > 0 for d in deliveries)),
        )
        for delivery in deliveries:
            if delivery.state is not None:
                arrays = self._adopt(delivery.state, self._offer(arrays))
            pushed: Shared = delivery.payload
            step = self._corrected(pushed.weights, delivery) / np.float32(learned)
            arrays = self._absorb(arrays, pushed._replace(weights=step))
            self._staleness[self.lag_of(delivery)] += 1
            self.lag_sum += self.lag_of(delivery) * delivery.steps
            self.fates["learned"] += delivery.steps
            self.metric_names[:] = self.metric_names or delivery.metric_sums
            sums = [delivery.metric_sums[name] for name in self.metric_names]
            self.queue.append(Totals._make((delivery.updates, np.array(sums))))
        self._weights.publish(arrays)

    def reject(self, delivery: Delivery) -> None:
        self.fates["stale"] += delivery.steps
        self.rejected += 1

    def gauges(self) -> dict[str, Any]:
        counts, self._staleness = self._staleness, Counter()
        mean = sum(lag * count for lag, count in counts.items()) / max(1, counts.total())
        return {
            "staleness_mean": mean,
            "staleness_max": max(counts, default=0),
            "rejected_updates": self.rejected,
        }

    def learn(self, batch: Totals, clock: Clock) -> Totals:
        return batch

    def save(self, archive: Writer) -> None:
        super().save(archive)
        archive.tree("step_mean_square", self._mean_square)

    def restore(self, archive: Reader) -> None:
        super().restore(archive)
        self._mean_square = np.array(archive.tree("step_mean_square", self._mean_square))

    def add(self, arrivals: Arrivals, rows: list[np.ndarray]) -> bool:
        raise NotImplementedError("These learners collect their own rows.")

    def _corrected(self, step: np.ndarray, delivery: Delivery) -> np.ndarray:
        if self._settings.combine == "compensated":
            self._mean_square = _DECAY * self._mean_square + (1 - _DECAY) * step * step
            drift = self._current()[0].weights - self._offers[delivery.version][0].weights
            strength = self._settings.compensation
            step = compensated(
                step, drift, self._mean_square, _COMPENSATION if strength is None else strength
            )
        return step / (1 + self.lag_of(delivery)) if self._discounts_lag else step

    def _current(self) -> tuple[Shared, Any]:
        arrays, version = self._weights.latest
        if version not in self._offers:
            kept = self.max_lag if self._settings.combine == "compensated" else 0
            self._offers = {v: x for v, x in self._offers.items() if (version - v) % 2**32 <= kept}
            shared = to_host(self._offer(arrays))
            self._offers[version] = shared, sendable(shared, shared.weights.nbytes)
        return self._offers[version]
