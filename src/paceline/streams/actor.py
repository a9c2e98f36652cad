"""Choosing actions for whichever lanes are waiting, in one call.

A lane's state stays in NumPy tables between calls, so lanes come and go without recompiling.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core import actions, spaces
from paceline.core.stopwatch import Stopwatch
from paceline.core.types import Clock, Spec, TimeStep
from paceline.learner.learner import Lane, Learner
from paceline.replay.packing import Packing
from paceline.replay.ring import Row
from paceline.runtime.compiling import compiled
from paceline.streams.occasions import WORDS, Occasions, key_and_clock
from paceline.streams.weights import Weights


class Arrivals(NamedTuple):
    """One row from each of several lanes, as lists or NumPy arrays."""

    lanes: list[int]
    observations: Sequence[Any]  # for each leaf of the space, its rows
    rewards: Any
    first: Any
    last: Any
    terminal: Any
    masks: Any = None

    @classmethod
    def of(cls, lanes: list[int], first: list[Any]) -> Arrivals:
        """All that an intake needs beside rows that are packed already."""
        return cls(lanes, (), None, first, None, None)


class _Record(NamedTuple):
    """All that goes into the program and comes out, packed together: each array costs time."""

    row: Row  # with the lane's last decision, until its next step completes it
    lane: Lane
    occasion: Array
    version: Array  # of the weights
    chosen: list[Array]  # the action, as the environment takes it


class _Stage(NamedTuple):
    """Room for one size of batch, and views into it."""

    arrays: list[np.ndarray]
    rows: list[np.ndarray]
    step: list[np.ndarray]
    record: _Record


class Actor:
    def __init__(self, learner: Learner, weights: Weights, seed: np.ndarray) -> None:
        self._learner, self._weights, self.occasions = learner, weights, Occasions(seed)
        record = jax.eval_shape(self._example, weights.latest.arrays)
        self.example: Row = record.row
        self.packing, self._records = Packing(record.row), Packing(record)
        self._table = self._records.zeros(0)
        self._stages: dict[int, _Stage] = {}
        self._programs: dict[tuple[int, bool], Callable[..., Any]] = {}
        self.compiling = Stopwatch()  # of the programs that `act` finds missing

    @property
    def lane_bytes(self) -> int:
        return self._records.row_bytes

    def grow(self, lanes: int) -> None:
        self._table = grown(self._table, lanes)

    def receive(self, arrivals: Arrivals) -> list[np.ndarray]:
        """Take in a batch for `act`. Returns its packed rows, valid until then."""
        count = len(arrivals.lanes)
        self._waiting, self._stage = np.array(arrivals.lanes), self._stage_for(count)
        for table, staged in zip(self._table, self._stage.arrays, strict=True):
            table.take(self._waiting, 0, staged[:count], "clip")
        # Without masks, there is no view for the last of these.
        for view, values in zip(self._stage.step, (*arrivals[1], *arrivals[2:]), strict=False):
            view[:count] = values
        return [array[:count] for array in self._stage.rows]

    def act(self, clock: Clock, explore: bool) -> list[np.ndarray]:
        """For each leaf of the action space, the actions of that batch, valid until the next."""
        stage, lanes, count = self._stage, self._waiting, len(self._waiting)
        arrays, version = self._weights.latest
        record: Any = stage.record
        record.occasion[0], record.version[0] = self.occasions.next(clock), version
        with self.compiling:
            program = self.program(len(stage.arrays[0]), explore)
        results = program(arrays, stage.arrays)
        for table, staged, result in zip(self._table, stage.arrays, results, strict=True):
            staged[...] = result
            table[lanes] = staged[:count]
        return [values[:count] for values in record.chosen]

    def program(self, size: int, explore: bool) -> Callable[..., Any]:
        if (size, explore) not in self._programs:
            given = (self._weights.latest.arrays, self._stage_for(size).arrays)
            self._programs[size, explore] = compiled(partial(self._act, explore), *given)
        return self._programs[size, explore]

    def _stage_for(self, count: int) -> _Stage:
        size = 4 ** (((count - 1).bit_length() + 1) // 2)  # few sizes, since each is compiled
        if size not in self._stages:
            arrays = self._records.zeros(size)
            # The row is the record's first field, so its packing is the start of the record's.
            pairs = zip(arrays, self.packing.zeros(0), strict=False)
            rows = [whole[:, : part.shape[1]] for whole, part in pairs]
            record = self._records.views(arrays)
            self._stages[size] = _Stage(arrays, rows, jax.tree.leaves(record.row.step), record)
        return self._stages[size]

    def _act(self, explore: bool, arrays: Any, packed: list[Array]) -> list[Array]:
        def act(_: Array, packed: list[Array]) -> list[Array]:
            return self._records.pack(self._decide(explore, arrays, self._records.unpack(packed)))

        # XLA makes one kernel of a small loop. It would share out the same operations among its
        # threads, and waking those takes longer than all the work.
        return jax.lax.fori_loop(0, jax.lax.optimization_barrier(1), act, packed)

    def _decide(self, explore: bool, arrays: Any, record: _Record) -> _Record:
        step, (key, clock) = record.row.step, key_and_clock(record.occasion[0])
        action, lane, extras = self._learner.act(
            self._weights.assemble(arrays), record.lane, step, key, clock, explore
        )
        extras = extras._replace(version=jnp.broadcast_to(record.version[0], step.reward.shape))
        chosen = actions.to_env(self._learner.spec.action_space, action, jnp)
        return record._replace(row=Row(action, extras, step), lane=lane, chosen=chosen)

    def _example(self, arrays: Any) -> _Record:
        undecided: Any = None
        row = Row(undecided, None, blank_step(self._learner.spec))
        lane = self._learner.begin(self._weights.assemble(arrays), 1)
        occasion, version = jnp.zeros((1, WORDS), jnp.uint32), jnp.zeros(1, jnp.uint32)
        return self._decide(True, arrays, _Record(row, lane, occasion, version, []))


def blank_step(spec: Spec) -> TimeStep:
    """One row of one lane that is no real step."""
    observation = spaces.map_space(
        lambda _, leaf: jnp.zeros((1, *leaf.shape), spaces.stored_dtype(leaf)),
        spec.observation_space,
    )
    choices = sum(actions.choice_counts(spec.action_space))
    mask = jnp.ones((1, choices), bool) if spec.mask_source else None
    yes = jnp.ones(1, bool)
    return TimeStep(observation, jnp.zeros(1), yes, yes, ~yes, mask)


def grown(arrays: list[np.ndarray], length: int) -> list[np.ndarray]:
    return [np.pad(array, [(0, length - len(array)), (0, 0)]) for array in arrays]
