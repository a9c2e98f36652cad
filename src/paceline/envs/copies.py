"""Gymnasium environments that are stepped one after another, in a worker or in the trainer."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from paceline.core import actions, checks, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs import gym_api, masks, step_cost
from paceline.envs.board import FIRST, RUNNING, STEPPING, TERMINATED, TRUNCATED, Board
from paceline.envs.crashes import Faults
from paceline.envs.final_info import FinalInfo
from paceline.envs.makers import is_single
from paceline.envs.step_cost import StepCost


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
        return gym_api.spec_of(env, seed)

    def time_steps(self, spec: Spec, seed: int) -> StepCost:
        """Time a few steps of the first copy."""
        board = Board(spec, 1)
        self.attach(spec, board, range(1))
        has_failed = self.reset([seed], once=False)
        return StepCost(0, 0) if has_failed else step_cost.measure(spec, board, self.step)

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
                except TypeError, ValueError:
                    observation, reward, terminated, truncated, info = gym_api.mended(outcome)
                    rewards[copy] = reward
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
        observation, info = gym_api.reset(self._envs[copy], seed)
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
