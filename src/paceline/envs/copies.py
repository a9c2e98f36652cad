"""Gymnasium environments that are stepped one after another, in a worker or in the trainer."""

import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from paceline.core import actions, checks, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Action, Spec
from paceline.envs import masks
from paceline.envs.batch import checked_spec
from paceline.envs.board import FIRST, RUNNING, STEPPING, TERMINATED, TRUNCATED, Board
from paceline.envs.crashes import Faults
from paceline.envs.final_info import FinalInfo
from paceline.envs.makers import is_single
from paceline.envs.wrappers import deployed_wrappers

_OLD_API = (
    "Paceline needs Gymnasium's interface: reset(seed=...) returns (observation, info), and step() "
    "returns (observation, reward, terminated, truncated, info)."
)


class StepCost(NamedTuple):
    seconds: float
    cpu_seconds: float


class Copies:
    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._envs: list[gym.Env] = []
        self.current = 0  # the copy whose code is running

    def inspect(self, seed: int) -> Any:
        """Make the first copy and return its `Spec`; or, if it is no `gym.Env`, the copy."""
        env = self._make()
        if not is_single(env):
            return env
        self._envs.append(env)
        spec = checked_spec(
            getattr(env, "observation_space", None),
            getattr(env, "action_space", None),
            _episode_limit(env),
        )
        spec = replace(spec, wrappers=deployed_wrappers(env))
        _, info = _reset(env, seed)
        return masks.with_mask_source(spec, info, env.has_wrapper_attr(masks.METHOD))

    def time_steps(self, spec: Spec, seed: int) -> StepCost:
        """Time a few steps of the first copy."""
        board = Board(spec, 1)
        self.attach(spec, board, range(1))
        faults = self.reset([seed], once=False)
        walls: list[float] = []
        cpu = 0.0
        while not faults and len(walls) < 30 and sum(walls) < 0.02:
            mask = None if board.masks is None else board.masks[0]
            for slot, value in zip(board.actions, _mild_action(spec, mask), strict=True):
                slot[0] = value
            started, cpu_started = time.perf_counter(), time.process_time()
            faults = self.step() or {}
            walls.append(time.perf_counter() - started)
            cpu += time.process_time() - cpu_started
        return StepCost(statistics.median(walls or [0]), cpu / max(1, len(walls)))

    def attach(self, spec: Spec, board: Board, rows: range) -> None:
        """Run one copy on each of these rows of the board."""
        while len(self._envs) < len(rows):
            self.current = len(self._envs)
            self._envs.append(self._make())
        if len({id(env.unwrapped) for env in self._envs}) < len(self._envs):
            raise UsageError(
                "The function returns the same environment each time. It must make a new one."
            )
        mine = slice(rows.start, rows.stop)
        self._spec, self._first_row = spec, rows.start
        self._final_info = [FinalInfo() for _ in rows]
        self._actions = [array[mine] for array in board.actions]
        self._nested = not isinstance(spec.action_space, spaces.Leaf)
        self._masks = None if board.masks is None else board.masks[mine]
        # A memoryview takes a Python float several times faster than an array does.
        self._rewards, self._phases = board.rewards[mine].data, board.phases[mine].data
        leaves = spaces.leaves(spec.observation_space)
        self._slots = [
            (path, leaf, leaf.shape, array[mine])
            for (path, leaf), array in zip(leaves, board.observations, strict=True)
        ]

    def reset(self, seeds: list[int], once: bool) -> Faults:
        self._once = once
        return self._each(self._begin, dict(enumerate(seeds)))

    def rebuild(self, seeds: dict[int, int]) -> Faults:
        return self._each(self._remake, seeds)

    def step(self, only: list[int] | None = None) -> Faults | None:
        # Copied, since an environment may keep its action after the board has moved on.
        chosen: Any = self._actions[0].copy()
        if self._nested:
            parts = zip(*(array.copy() for array in self._actions), strict=True)
            chosen = [spaces.assemble(self._spec.action_space, part) for part in parts]
        envs, rewards, phases, faults = self._envs, self._rewards, self._phases, None
        for copy in range(len(envs)) if only is None else only:
            self.current = copy
            try:
                if phases[copy] >= TRUNCATED:
                    if not self._once:
                        self._begin(copy, None)
                    continue
                phases[copy] = STEPPING
                outcome = envs[copy].step(chosen[copy])
                try:
                    observation, reward, terminated, truncated, info = outcome
                    rewards[copy] = reward
                except (TypeError, ValueError):
                    observation, rewards[copy], terminated, truncated, info = _unusual(outcome)
                if terminated or truncated:
                    phases[copy] = TERMINATED if terminated else TRUNCATED
                    self._record(copy, observation, info)
                    if info:
                        self._final_info[copy].add(info)
                else:
                    phases[copy] = RUNNING
                    self._record(copy, observation, info)
            except Exception as error:
                faults = (faults or {}) | self._fault(copy, error)
        return faults

    def take_final_info(self) -> list[FinalInfo]:
        taken, self._final_info = self._final_info, [FinalInfo() for _ in self._final_info]
        return [part for part in taken if part.sums]

    def close(self) -> None:
        with ExitStack() as closing:  # one that fails to close does not keep the others open
            while self._envs:
                closing.callback(self._envs.pop().close)

    def _each(self, start: Callable[[int, int], None], seeds: dict[int, int]) -> Faults:
        faults: Faults = {}
        for copy, seed in seeds.items():
            try:
                start(copy, seed)
            except Exception as error:
                faults |= self._fault(copy, error)
        return faults

    def _fault(self, copy: int, error: Exception) -> Faults:
        if isinstance(error, UsageError):  # a new copy would do the same
            raise error
        return {self._first_row + copy: error}

    def _remake(self, copy: int, seed: int) -> None:
        self.current = copy
        with suppress(Exception):  # it has failed already
            self._envs[copy].close()
        self._envs[copy] = self._make()
        self._begin(copy, seed)

    def _begin(self, copy: int, seed: int | None) -> None:
        self.current = copy
        observation, info = _reset(self._envs[copy], seed)
        self._rewards[copy], self._phases[copy] = 0.0, FIRST
        self._record(copy, observation, info)

    def _record(self, copy: int, observation: Any, info: dict[str, Any]) -> None:
        for path, leaf, shape, slots in self._slots:
            # An array that is just as its space says needs no closer look.
            if getattr(observation, "dtype", None) is leaf.dtype and observation.shape == shape:
                slots[copy] = observation
            else:
                slots[copy] = checks.observation_leaf(observation, path, leaf)
        if self._masks is not None:
            self._masks[copy] = self._mask(copy, observation, info)
        elif info and masks.KEY in info:
            masks.refuse_late_mask(self._spec)

    def _mask(self, copy: int, observation: Any, info: dict[str, Any]) -> np.ndarray:
        if self._phases[copy] == TERMINATED:
            mask = None  # nothing follows, and some environments can no longer say
        elif self._spec.mask_source == "method":
            mask = self._envs[copy].get_wrapper_attr(masks.METHOD)()
        else:
            mask = (info if self._spec.mask_source == "info" else observation).get(masks.KEY)
            if mask is None and self._phases[copy] != TRUNCATED:
                raise masks.missing_mask()
        return actions.flatten_mask(self._spec.action_space, mask)


def _mild_action(spec: Spec, mask: np.ndarray | None) -> list[np.ndarray]:
    """The first allowed choice in each group, and the middle of each range."""
    space = spec.action_space
    groups = actions.mask_groups(space, actions.flatten_mask(space, mask), np)
    chosen: Any = np.array([group.argmax() for group in groups], int)
    middle: Any = np.zeros(actions.dimensions(space))
    return actions.to_env(space, Action(chosen, middle), np)


def _reset(env: gym.Env, seed: int | None) -> tuple[Any, dict[str, Any]]:
    try:
        outcome = env.reset(seed=seed)
    except TypeError as error:
        if "reset() got an unexpected keyword argument" in str(error):
            raise UsageError(f"{error}. It must take both seed and options. {_OLD_API}") from None
        raise
    if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
        raise UsageError(f"reset() did not return an observation and an info dict. {_OLD_API}")
    return outcome


def _unusual(outcome: Any) -> tuple[Any, ...]:
    """A step's outcome whose reward is an array of one number. Anything else is refused."""
    if not isinstance(outcome, tuple | list) or len(outcome) != 5:
        raise UsageError(f"step() did not return five values. {_OLD_API}") from None
    reward = np.asarray(outcome[1])
    if reward.size != 1 or reward.dtype.kind not in "biuf":
        raise UsageError(f"The reward must be one number, not {outcome[1]!r}.") from None
    return outcome[0], float(reward.item()), *outcome[2:]


def _episode_limit(env: gym.Env) -> int | None:
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)
