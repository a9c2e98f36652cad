"""A Gymnasium `VectorEnv` that resets on the next step, which is the loop's own convention."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from paceline.core import actions, spaces
from paceline.core.errors import UsageError
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.envs.batch import HostBatch, checked_spec
from paceline.envs.board import FIRST, RUNNING, TERMINATED, TRUNCATED, Board


class Vector(HostBatch):
    needs_own_thread = True

    def __init__(self, env: VectorEnv, seed: int | None, owned: bool) -> None:
        """Without a `seed`, it was seeded when made. One that is not `owned` is left open."""
        self.env, self.count, self._owned = env, env.num_envs, owned
        self._takes_seeds = seed is not None
        try:
            self.spec = self._inspect(seed)
        except BaseException:
            self.close()
            raise
        self.board = Board(self.spec, self.count)
        self._leaves = spaces.leaves(self.spec.observation_space)

    def reset(self, seeds: np.ndarray, once: bool, stop: Stop) -> None:
        # Not every implementation takes a list. Each adds the copy's index to a single seed.
        observation, info = self.env.reset(seed=int(seeds[0]) if self._takes_seeds else None)
        self.board.rewards[:], self.board.phases[:] = 0, FIRST
        self._record(observation, info)

    def step(self, stop: Stop) -> None:
        board = self.board
        chosen = spaces.assemble(self.spec.action_space, (array.copy() for array in board.actions))
        observation, reward, terminated, truncated, info = self.env.step(chosen)
        restarted = board.phases >= TRUNCATED
        board.rewards[:] = np.where(restarted, 0, reward)
        ending = np.where(terminated, TERMINATED, np.where(truncated, TRUNCATED, RUNNING))
        board.phases[:] = np.where(restarted, FIRST, ending)
        self._record(observation, info)

    def close(self) -> None:
        if self._owned:
            self.env.close()

    def _inspect(self, seed: int | None) -> Spec:
        env = self.env
        # The attribute first: the metadata may be that of a class, shared with other VectorEnvs.
        stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
        if mode != AutoresetMode.NEXT_STEP:
            raise UsageError(
                f"This VectorEnv's autoreset mode is {mode.value}, and only NextStep is supported. "
                "Build it with autoreset_mode=AutoresetMode.NEXT_STEP, which is the default."
            )
        limit = getattr(getattr(env.spec, "config", env.spec), "max_episode_steps", None)
        limit = getattr(env.spec, "kwargs", {}).get("max_episode_steps") or limit  # by make_vec
        limit = None if limit == -1 else limit
        spec = checked_spec(env.single_observation_space, env.single_action_space, limit)
        _, info = env.reset(seed=seed)
        has_method = False
        with suppress(AttributeError):  # only some implementations can call into their copies
            has_method = all(self._call("has_wrapper_attr", masks.METHOD))
        return masks.with_mask_source(spec, info, has_method)

    def _call(self, method: str, *arguments: Any) -> Any:
        inner: Any = self.env.unwrapped
        return inner.call(method, *arguments)

    def _record(self, observation: Any, info: dict[str, Any]) -> None:
        for (path, leaf), slots in zip(self._leaves, self.board.observations, strict=True):
            values = spaces.pick(observation, path)
            if np.shape(values) != slots.shape:
                raise UsageError(
                    f"{spaces.label('observation', path)} has shape {np.shape(values)}, but there "
                    f"are {self.count} copies and the space of each is {leaf}."
                )
            slots[...] = values
        if self.board.masks is not None:
            self._record_masks(self.board.masks, observation, info)
        elif masks.KEY in info:
            masks.refuse_late_mask(self.spec)

    def _record_masks(self, slots: np.ndarray, observation: Any, info: dict[str, Any]) -> None:
        given = np.ones(self.count, bool)
        if self.spec.mask_source == "method":
            rows = self._call(masks.METHOD)
        elif self.spec.mask_source == "observation":
            rows = _unbatch(observation[masks.KEY], self.count)
        else:
            given = info.get(f"_{masks.KEY}", np.full(self.count, masks.KEY in info))
            if (~given & (self.board.phases < TRUNCATED)).any():
                raise masks.missing_mask()
            rows = _unbatch(info.get(masks.KEY, given), self.count)
        for row, mask in enumerate(rows):
            slots[row] = actions.flatten_mask(self.spec.action_space, mask if given[row] else None)


def _unbatch(batched: Any, count: int) -> list[Any]:
    if isinstance(batched, Mapping):
        parts = {key: _unbatch(part, count) for key, part in batched.items()}
        return [{key: part[row] for key, part in parts.items()} for row in range(count)]
    if isinstance(batched, tuple):
        return list(zip(*(_unbatch(part, count) for part in batched), strict=True))
    return list(batched)
