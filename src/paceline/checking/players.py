"""Playing at random through training's own code, so that it refuses just what training would."""

import functools
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import jax
import numpy as np

from paceline.checking.taps import Tap
from paceline.core import actions
from paceline.core.stop import Stop
from paceline.core.types import Action, Spec, TimeStep
from paceline.envs.batch import HostBatch
from paceline.envs.board import Board
from paceline.envs.crashes import Faults
from paceline.envs.vector import Vector

# A little past the bounds, so that some actions land on them, as those of a policy do.
_REACH = 1.1


class Player(ABC):
    env: Any  # as the user made it
    spec: Spec

    @abstractmethod
    def rows(self, seed: int) -> Iterator[TimeStep]:
        """Endless rows of NumPy arrays. The actions depend on the masks, but not on the seed."""

    @abstractmethod
    def outcome(self) -> Any:
        """What the environment itself returned for the latest row: the observation comes first."""

    @abstractmethod
    def costs(self) -> tuple[float | None, float | None]:
        """The seconds that one copy takes for a step, and for a reset."""


def noise_width(spec: Spec) -> int:
    return sum(actions.choice_counts(spec.action_space)) + actions.dimensions(spec.action_space)


def random_action(spec: Spec, mask: Any, noise: Any, xp: ModuleType) -> Action:
    """An allowed action for each lane, from uniform noise of shape [lanes, `noise_width`]."""
    scores, amounts = xp.split(noise, [sum(actions.choice_counts(spec.action_space))], axis=1)
    allowed = scores if mask is None else xp.where(mask, scores, -1)
    best = [group.argmax(axis=1) for group in actions.mask_groups(spec.action_space, allowed, xp)]
    chosen = xp.stack(best, axis=1) if best else xp.zeros((len(noise), 0), xp.int32)
    return Action(chosen, _REACH * (2 * amounts - 1))


class HostPlayer(Player):
    def __init__(self, batch: HostBatch, tap: Tap) -> None:
        self.env, self.spec, self.tap, self._batch = tap.env, batch.spec, tap, batch

    def rows(self, seed: int) -> Iterator[TimeStep]:
        batch, spec, stop, generator = self._batch, self.spec, Stop(), np.random.default_rng(0)
        shape = (batch.count, noise_width(spec))
        _raise_any(batch.reset(seed + np.arange(batch.count), False, stop))
        row = _row(batch.board)
        while True:
            yield row
            action = random_action(spec, batch.board.masks, generator.random(shape), np)
            values = actions.to_env(spec.action_space, action, np)
            for slot, value in zip(batch.board.actions, values, strict=True):
                slot[...] = value
            _raise_any(batch.step(stop))
            row = _row(batch.board)
            if isinstance(batch, Vector) and not batch.keeps_lockstep:
                # Copies that ended have begun again already, and their last rows are kept aside.
                final = _row(batch.finals)
                row = jax.tree.map(functools.partial(_lanes_of, final.last), final, row)

    def outcome(self) -> Any:
        return self.tap.outcome

    def costs(self) -> tuple[float | None, float | None]:
        step, reset = (
            statistics.median(times) / self._batch.count if times else None
            for times in (self.tap.seconds["step"], self.tap.seconds["reset"])
        )
        return step, reset


def _row(board: Board) -> TimeStep:
    return board.step([array.copy() for array in board.outputs])


def _lanes_of(chosen: Any, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(chosen, these.T, others.T).T


def _raise_any(faults: Faults) -> None:
    for error in filter(None, faults.values()):
        raise error
