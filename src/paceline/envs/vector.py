"""A Gymnasium `VectorEnv`, in any autoreset mode."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.envs.batch import HostBatch, checked_spec
from paceline.envs.board import FIRST, RUNNING, TERMINATED, TRUNCATED, Board
from paceline.envs.crashes import NOBODY, Faults
from paceline.envs.final_info import FinalInfo
from paceline.envs.global_random import BorrowedRandom
from paceline.envs.journal import Episode
from paceline.envs.vector_rows import info_masks, record, record_finals
from paceline.envs.wrappers import deployed_wrappers

type Remake = Callable[[int], VectorEnv]  # from a seed
_NO_LIMIT = (-1, 2**31 - 1)  # as Gymnasium and EnvPool write it


class Vector(HostBatch):
    needs_own_thread = True

    def __init__(
        self, env: VectorEnv, seed: int | None, remake: Remake | None, seeds_globals: bool
    ) -> None:
        """`seed` is for a first look at it. Without `remake` it is lent, and left open."""
        self.env, self.count, self._remake = env, env.num_envs, remake
        self._is_resting, self._final_info = False, FinalInfo()
        self._random = BorrowedRandom(seeds_globals)
        self._random.seed(seed or 0)
        try:
            # The attribute first: the metadata may be that of a class, shared with other instances.
            stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
            self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
            self.spec = self._inspect(seed)
        except BaseException:
            self.close()
            raise
        self.board = Board(self.spec, self.count)
        # Where a copy cannot rest for a step, `board` goes straight on to its next episode.
        self.finals = Board(self.spec, self.count)

    @property
    def keeps_lockstep(self) -> bool:
        return self._mode == AutoresetMode.NEXT_STEP

    def reset(self, seeds: np.ndarray, once: bool, stop: Stop) -> Faults:
        return self._guarded(self._reset, seeds, once)

    def step(self, stop: Stop) -> Faults:
        if self._is_resting:  # the board still holds the first rows
            self._is_resting = False
            return {}
        return self._guarded(self._step)

    def rebuild(self, rows: list[int], seeds: np.ndarray, stop: Stop) -> Faults:
        return self._guarded(self._start_again, seeds)

    def rest(self, rows: list[int]) -> None:
        self._is_resting = True

    def take_final_info(self) -> list[FinalInfo]:
        taken, self._final_info = self._final_info, FinalInfo()
        return [taken]

    def episodes(self) -> list[Episode | None]:
        return [None] * self.count

    def replay(self, episodes: list[Episode | None], seeds: np.ndarray, stop: Stop) -> list[int]:
        self._reset(seeds, once=False)
        return list(range(self.count))

    def close(self) -> None:
        self._random.give_back()
        if self._remake:
            self.env.close()

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> Faults:
        try:
            work(*arguments)
        except UsageError:
            raise
        except Exception as error:
            return dict.fromkeys(range(self.count)) | {NOBODY: error}
        return {}

    def _start_again(self, seeds: np.ndarray) -> None:
        if self._remake:
            with suppress(Exception):  # it has failed already
                self.env.close()
            self.env = self._remake(int(seeds[0]))
        self._reset(seeds, self._once)

    def _reset(self, seeds: np.ndarray, once: bool) -> None:
        self._once, self._is_resting = once, False
        self._random.seed(int(seeds[0]))
        # Not every implementation takes a list. Each adds the copy's index to a single seed.
        observation, info = self._reset_env(int(seeds[0]))
        self.board.rewards[:], self.board.phases[:] = 0, FIRST
        self._record(self.board, observation, info)

    def _reset_env(self, seed: int) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed)

    def _step(self) -> None:
        board = self.board
        chosen = spaces.assemble(self.spec.action_space, (array.copy() for array in board.actions))
        observation, reward, terminated, truncated, info = self.env.step(chosen)
        phases = np.where(terminated, TERMINATED, np.where(truncated, TRUNCATED, RUNNING))
        if self.keeps_lockstep:
            restarted = board.phases >= TRUNCATED
            if info and (np.count_nonzero(terminated) or np.count_nonzero(truncated)):
                self._final_info.add_batch(info, (phases >= TRUNCATED) & ~restarted)
        else:
            restarted = phases >= TRUNCATED
            self.finals.rewards[:], self.finals.phases[:] = reward, phases
            if restarted.any():
                observation, info = self._restart(restarted, observation, info)
            restarted &= not self._once  # then only the first ending counts, and it must show
        board.rewards[:] = np.where(restarted, 0, reward)
        board.phases[:] = np.where(restarted, FIRST, phases)
        self._record(board, observation, info)

    def _restart(
        self, ended: np.ndarray, observation: Any, info: dict[str, Any]
    ) -> tuple[Any, Any]:
        """Record the final rows, and return what every copy sees once those have started again."""
        if self._mode == AutoresetMode.SAME_STEP:
            record_finals(self.spec, self.finals, ended, info)
            self._final_info.add_batch(info.get("final_info"), ended)
            return observation, info
        self._final_info.add_batch(info, ended)
        self._record(self.finals, observation, info)
        observation, reset_info = self.env.reset(options={"reset_mask": ended.copy()})
        if self.spec.mask_source == "info":  # the reset only speaks of the copies that it reset
            assert self.finals.masks is not None
            flags = self.finals.masks.copy()
            flags[ended] = info_masks(self.spec, reset_info, ended)[ended]
            reset_info = {masks.KEY: flags}
        return observation, reset_info

    def _inspect(self, seed: int | None) -> Spec:
        env = self.env
        spec = checked_spec(env.single_observation_space, env.single_action_space, _limit_of(env))
        spec = replace(spec, wrappers=deployed_wrappers(env, may_make_a_copy=False))
        _, info = env.reset(seed=seed)
        has_method = False
        with suppress(AttributeError):  # only some implementations can call into their copies
            has_method = all(self._call("has_wrapper_attr", masks.METHOD))
        return masks.with_mask_source(spec, info, has_method)

    def _call(self, method: str, *arguments: Any) -> Any:
        inner: Any = self.env.unwrapped
        return inner.call(method, *arguments)

    def _record(self, board: Board, observation: Any, info: dict[str, Any]) -> None:
        by_method = self._call(masks.METHOD) if self.spec.mask_source == "method" else None
        record(self.spec, board, observation, info, by_method)


def _limit_of(env: VectorEnv) -> int | None:
    stated = getattr(env.spec, "config", env.spec)  # EnvPool's spec is not Gymnasium's
    by_make_vec = getattr(env.spec, "kwargs", {}).get("max_episode_steps")
    limit = by_make_vec or getattr(stated, "max_episode_steps", None)
    return None if limit in _NO_LIMIT else limit
