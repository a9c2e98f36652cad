"""Choosing actions for whichever lanes are waiting, in one call.

A lane's state stays in NumPy tables between calls, so lanes come and go without recompiling.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from paceline.core import actions, spaces
from paceline.core.types import Clock, Spec, TimeStep
from paceline.learner.learner import Lane, Learner
from paceline.loops.compiling import compiled
from paceline.maths.random import make_key
from paceline.replay.packing import Packing
from paceline.replay.ring import Row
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


class _Carried(NamedTuple):
    lane: Lane
    chosen: list[Array]  # the action, as the environment takes it


class _Stage(NamedTuple):
    """Room for one size of batch."""

    rows: list[np.ndarray]
    carried: list[np.ndarray]
    step: list[np.ndarray]  # views of `rows`


class Actor:
    def __init__(self, learner: Learner, weights: Weights, seed: np.ndarray) -> None:
        self._learner, self._weights = learner, weights
        self.example, carried = jax.eval_shape(self._example, weights.latest.arrays)
        self.packing, self._carrying = Packing(self.example), Packing(carried)
        # Each lane's last decision, which is stored with the row that it leads to.
        self._rows, self._carried = self.packing.zeros(0), self._carrying.zeros(0)
        self._stages: dict[int, _Stage] = {}
        self._programs: dict[tuple[int, bool], Callable[..., Any]] = {}
        self._action_leaves = len(carried.chosen)
        self._seed, self._calls = seed.tolist(), 0

    @property
    def lane_bytes(self) -> int:
        return self.packing.row_bytes + self._carrying.row_bytes

    def grow(self, lanes: int) -> None:
        self._rows, self._carried = grown(self._rows, lanes), grown(self._carried, lanes)

    def receive(self, arrivals: Arrivals) -> list[np.ndarray]:
        """Take in a batch for `act`. Returns its packed rows, valid until the next batch."""
        count = len(arrivals.lanes)
        self._waiting, self._stage = np.array(arrivals.lanes), self._stage_for(count)
        rows = [array[:count] for array in self._stage.rows]
        for table, staged in zip(self._rows, rows, strict=True):
            table.take(self._waiting, 0, staged, "clip")
        # Without masks, there is no view for the last of these.
        for view, values in zip(self._stage.step, (*arrivals[1], *arrivals[2:]), strict=False):
            view[:count] = values
        return rows

    def act(self, clock: Clock, explore: bool) -> list[np.ndarray]:
        """For each leaf of the action space, the actions of the batch that was received last."""
        stage, lanes, count = self._stage, self._waiting, len(self._waiting)
        for table, staged in zip(self._carried, stage.carried, strict=True):
            table.take(lanes, 0, staged[:count], "clip")
        arrays, version = self._weights.latest
        self._calls += 1
        control = self._control(clock, version)
        results = self.program(len(stage.rows[0]), explore)(
            arrays, stage.rows, stage.carried, control
        )
        rows, carried = ([np.asarray(array)[:count] for array in part] for part in results)
        for table, values in zip((*self._rows, *self._carried), (*rows, *carried), strict=True):
            table[lanes] = values
        return self._carrying.trailing_views(carried, self._action_leaves)

    def program(self, size: int, explore: bool) -> Callable[..., Any]:
        if (size, explore) not in self._programs:
            stage, start = self._stage_for(size), Clock(*np.zeros(2))
            self._programs[size, explore] = compiled(
                lambda *given: self._act(explore, *given),
                self._weights.latest.arrays,
                stage.rows,
                stage.carried,
                self._control(start, 0),
            )
        return self._programs[size, explore]

    def _control(self, clock: Clock, version: int) -> np.ndarray:
        high, low = divmod(self._calls, 2**32)
        control = np.array([self._seed[0] ^ high, self._seed[1], low, version, 0, 0], np.uint32)
        control[4:].view(np.float32)[:] = clock
        return control

    def _stage_for(self, count: int) -> _Stage:
        size = 4 ** (((count - 1).bit_length() + 1) // 2)  # few sizes, since each is compiled
        if size not in self._stages:
            rows = self.packing.zeros(size)
            step = jax.tree.leaves(self.packing.views(rows).step)
            self._stages[size] = _Stage(rows, self._carrying.zeros(size), step)
        return self._stages[size]

    def _act(
        self, explore: bool, arrays: Any, rows: list[Array], carried: list[Array], control: Array
    ) -> tuple[list[Array], list[Array]]:
        step, lane = self.packing.unpack(rows).step, self._carrying.unpack(carried).lane
        row, kept = self._decide(explore, arrays, lane, step, control)
        return self.packing.pack(row), self._carrying.pack(kept)

    def _decide(
        self, explore: bool, arrays: Any, lane: Lane, step: TimeStep, control: Array
    ) -> tuple[Row, _Carried]:
        key = jax.random.fold_in(make_key(control[:2]), control[2])
        clock = Clock(*jax.lax.bitcast_convert_type(control[4:], jnp.float32))
        state = self._weights.assemble(arrays)
        action, lane, extras = self._learner.act(state, lane, step, key, clock, explore)
        extras = extras._replace(version=jnp.broadcast_to(control[3], step.reward.shape))
        chosen = actions.to_env(self._learner.spec.action_space, action, jnp)
        return Row(action, extras, step), _Carried(lane, chosen)

    def _example(self, arrays: Any) -> tuple[Row, _Carried]:
        lane = self._learner.begin(self._weights.assemble(arrays), 1)
        step = blank_step(self._learner.spec)
        return self._decide(True, arrays, lane, step, jnp.zeros(6, jnp.uint32))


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
