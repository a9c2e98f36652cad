"""What a step costs, and how many processes that is worth."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paceline.core import actions
from paceline.core.types import Action, Spec
from paceline.envs.board import Board
from paceline.envs.crashes import Faults

_MOST_TIMED_STEPS, _MOST_TIMED_SECONDS = 30, 0.02
# A process that is given less work than this in a step saves less than the hand-over costs.
_WORTH_A_PROCESS = 20e-6
_MOST_FOR_WAITING = 64


class StepCost(NamedTuple):
    seconds: float
    cpu_seconds: float


def measure(spec: Spec, board: Board, step: Callable[[], Faults | None]) -> StepCost:
    """Of the copy on a board of one row, which has been reset."""
    walls: list[float] = []
    cpu, faults = 0.0, None
    while not faults and len(walls) < _MOST_TIMED_STEPS and sum(walls) < _MOST_TIMED_SECONDS:
        mask = None if board.masks is None else board.masks[0]
        for slot, value in zip(board.actions, _mild_action(spec, mask), strict=True):
            slot[0] = value
        started, cpu_started = time.perf_counter(), time.process_time()
        faults = step()
        walls.append(time.perf_counter() - started)
        cpu += time.process_time() - cpu_started
    return StepCost(statistics.median(walls), cpu / len(walls))


def choose_processes(cost: StepCost, count: int, cores: int) -> int:
    """How many processes should step `count` copies."""
    if cost.seconds > max(3 * cost.cpu_seconds, 2e-4):  # it mostly waits, so cores are no limit
        useful = min(cores * cost.seconds / max(cost.cpu_seconds, 1e-6), _MOST_FOR_WAITING)
        return min(count, max(cores, int(useful)))
    return max(1, min(count, cores, int(count * cost.seconds / _WORTH_A_PROCESS)))


def _mild_action(spec: Spec, mask: np.ndarray | None) -> list[np.ndarray]:
    """The first allowed choice in each group, and the middle of each range."""
    space = spec.action_space
    groups = actions.mask_groups(space, actions.flatten_mask(space, mask), np)
    chosen: Any = np.array([group.argmax() for group in groups], int)
    middle: Any = np.zeros(actions.dimensions(space))
    return actions.to_env(space, Action(chosen, middle), np)
