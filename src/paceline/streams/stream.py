"""Lanes that are opened for an episode, answered in batches, and closed."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paceline.core.errors import UsageError
from paceline.core.machine import usable_memory
from paceline.core.types import Clock, Spec
from paceline.streams.actor import Actor, Arrivals
from paceline.streams.intake import Intake

_WINDOW = 100  # greedy episodes that are remembered


class Episode(NamedTuple):
    steps: int  # of the whole run, when it ended
    total: float
    length: int
    terminated: bool


class Stream:
    """On its own it only plays, with the weights that it is given."""

    def __init__(self, spec: Spec, actor: Actor, clock: Callable[[], Clock]) -> None:
        self.spec, self.actor, self.clock = spec, actor, clock
        self.intake: Intake | None = None
        self.steps = self.greedy_steps = self.greedy_episodes = self.abandoned = 0
        self.finished: list[Episode] = []
        self.greedy_returns: deque[float] = deque(maxlen=_WINDOW)
        self.lengths: list[int] = []  # of each lane's episode so far
        self.wants_pause = False
        self.has_played_enough: Callable[[], Any] = lambda: False
        self._returns: list[float] = []
        self._free: list[int] = []

    @property
    def compile_seconds(self) -> float:
        """How long its steps have waited for programs."""
        return self.actor.compiling.seconds

    @property
    def open_lanes(self) -> int:
        return len(self.lengths) - len(self._free)

    def open(self) -> int:
        """A lane for one episode, whose first row must be a `first`."""
        if self.intake is not None and self.open_lanes >= self.intake.most_lanes:
            raise UsageError(
                f"buffer_size is too small for more than {self.open_lanes} agents at a time: "
                "their rows would be overwritten before they could be learned from."
            )
        if not self._free:
            self._grow()
        lane = self._free.pop()
        self.lengths[lane], self._returns[lane] = 0, 0.0
        return lane

    def abandon(self, lane: int) -> None:
        """Its steps are kept, as those of an episode that was cut off, and its return is not."""
        self.abandoned += 1
        self._free.append(lane)

    def step(self, arrivals: Arrivals, greedy: bool) -> list[np.ndarray]:
        """The actions, for each leaf of their space. A `last` row closes its lane."""
        rows = self.actor.receive(arrivals)
        self._count(arrivals, greedy)
        if greedy:
            self.wants_pause |= bool(self.has_played_enough())
        else:
            self._learn(arrivals, rows)  # first, so that these lanes act on the newest weights
        return self.actor.act(self.clock(), explore=not greedy)

    def _learn(self, arrivals: Arrivals, rows: list[np.ndarray]) -> None:
        """Without an intake, there is nothing to learn."""

    def _count(self, arrivals: Arrivals, greedy: bool) -> None:
        returns, lengths, steps = self._returns, self.lengths, 0
        lanes, _, rewards, firsts, lasts, terminals, _ = arrivals
        for lane, reward, first, last, terminal in zip(
            lanes, rewards, firsts, lasts, terminals, strict=True
        ):
            if first:
                continue
            steps += 1
            returns[lane] += reward
            lengths[lane] += 1
            if last:
                self._free.append(lane)
                if greedy:
                    self.greedy_episodes += 1
                    self.greedy_returns.append(returns[lane])
                else:
                    ended = Episode(self.steps + steps, returns[lane], lengths[lane], terminal)
                    self.finished.append(ended)
        if greedy:
            self.greedy_steps += steps
        else:
            self.steps += steps

    def _grow(self) -> None:
        old = len(self.lengths)
        lanes = max(1, 2 * old)
        parts: list[Actor | Intake] = [self.actor, *filter(None, [self.intake])]
        if lanes * sum(part.lane_bytes for part in parts) > usable_memory():
            raise UsageError(f"There is not enough memory for more than {old} agents at a time.")
        for part in parts:
            part.grow(lanes)
        self.lengths += [0] * (lanes - old)
        self._returns += [0.0] * (lanes - old)
        self._free += reversed(range(old, lanes))
