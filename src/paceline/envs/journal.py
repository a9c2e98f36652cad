"""Returning a copy to the middle of an episode, in another process and without a pickle.

A copy's generator is set to what it was before its last reset, and the episode's actions are played
again. That is only done where it is known to have no side effects, and the outcome is checked.
"""

import json
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np

from paceline.core.types import Spec
from paceline.envs.board import Board
from paceline.envs.copies import Copies
from paceline.envs.crashes import Faults
from paceline.envs.makers import Maker
from paceline.envs.wrappers import layers

LONGEST_EPISODE = 100_000  # steps
MOST_SECONDS = 120
_STEPS_BETWEEN_TRIMS = 1024


class Episode(msgspec.Struct):
    """One that is under way. The checksums cover its row and its generator."""

    seed: int | None
    generator: str  # its state, as JSON
    first_checksum: int
    length: int
    actions: list[bytes]  # for each leaf of the space
    checksum: int


def is_replayable(env: gym.Env) -> bool:
    if "replayable" in env.metadata:
        return bool(env.metadata["replayable"])
    parts = (env.unwrapped, *layers(env))
    trusted = all(type(part).__module__.startswith(("gymnasium.", "paceline.")) for part in parts)
    return trusted and env.render_mode is None


class JournaledCopies(Copies):
    def attach(self, spec: Spec, board: Board, rows: range) -> None:
        super().attach(spec, board, rows)
        self._is_recording = all(map(is_replayable, self._envs))
        self._tapes = [(bytearray(), array.data) for array in self._actions if self._is_recording]
        self._needs_new_copies = isinstance(self._make, Maker) and self._make.remembers_episodes
        self._steps = self._trimmed = 0
        self._beginnings: list[Any] = [None] * len(rows)

    def step(self, only: list[int] | None = None) -> Faults | None:
        for tape, chosen in self._tapes:
            tape.extend(chosen)
        self._steps += 1
        if not self._steps % _STEPS_BETWEEN_TRIMS:
            self._trim()
        return super().step(only)

    def episodes(self) -> list[Episode | None]:
        return [self._episode(copy) for copy in range(len(self._envs))]

    def replay(self, episodes: list[Episode | None], seeds: list[int]) -> list[int]:
        """Returns the copies that could not be brought back. Those are reset with their seeds."""
        starting: defaultdict[int, dict[int, Episode]] = defaultdict(dict)
        for copy, episode in enumerate(episodes):
            if episode is not None and self._is_recording:
                starting[episode.length][copy] = episode
        under_way: dict[int, list[np.ndarray]] = {}
        deadline = time.monotonic() + MOST_SECONDS
        # All end together, as they did before, which also writes the journal again.
        for left in range(max(starting, default=0), -1, -1):
            for copy, episode in starting.get(left, {}).items():
                if self._rewind(copy, episode):
                    pairs = zip(episode.actions, self._actions, strict=True)
                    under_way[copy] = [_as_rows(data, like[0]) for data, like in pairs]
            if left and time.monotonic() < deadline:
                for copy, played in under_way.items():
                    for slots, values in zip(self._actions, played, strict=True):
                        slots[copy] = values[-left]
                for row in self.step(list(under_way)) or {}:
                    del under_way[row - self._first_row]
        reached = {copy for copy in under_way if self._episode(copy) == episodes[copy]}
        lost = [copy for copy in range(len(episodes)) if copy not in reached]
        for copy in lost:
            self._begin(copy, seeds[copy])
        return [self._first_row + copy for copy in lost]

    def _begin(self, copy: int, seed: int | None) -> None:
        if not self._is_recording:
            return super()._begin(copy, seed)
        self._beginnings[copy] = None
        if self._needs_new_copies:
            self._renew(copy)
        generator = self._generator_state(copy) if seed is None else None
        super()._begin(copy, seed)
        self._beginnings[copy] = self._steps, seed, generator, self._row_checksum(copy)
        return None

    def _renew(self, copy: int) -> None:
        old, self._envs[copy] = self._envs[copy], self._make()
        self._envs[copy].np_random = old.np_random
        old.close()

    def _rewind(self, copy: int, episode: Episode) -> bool:
        with suppress(Exception):  # such as for another kind of generator
            if (state := json.loads(episode.generator)) is not None:
                self._set_generator_state(copy, state)
            self._begin(copy, episode.seed)
            return self._row_checksum(copy) == episode.first_checksum
        return False

    def _episode(self, copy: int) -> Episode | None:
        if self._beginnings[copy] is None or self._beginnings[copy][0] < self._trimmed:
            return None
        began, seed, generator, first_checksum = self._beginnings[copy]
        actions = [
            _as_rows(tape, like)[began - self._trimmed :, copy].tobytes()
            for (tape, _), like in zip(self._tapes, self._actions, strict=True)
        ]
        outcome = (self._generator_state(copy), self._rewards[copy], self._phases[copy])
        checksum = zlib.crc32(_as_json(outcome).encode(), self._row_checksum(copy))
        length = self._steps - began
        return Episode(seed, _as_json(generator), first_checksum, length, actions, checksum)

    def _trim(self) -> None:
        starts = (beginning[0] for beginning in self._beginnings if beginning is not None)
        oldest = max(self._trimmed, self._steps - LONGEST_EPISODE)
        kept = min((start for start in starts if start >= oldest), default=self._steps)
        for tape, chosen in self._tapes:
            del tape[: (kept - self._trimmed) * chosen.nbytes]
        self._trimmed = kept

    def _generator_state(self, copy: int) -> Any:
        generator = self._envs[copy].unwrapped._np_random  # `np_random` would make one
        return generator.bit_generator.state if isinstance(generator, np.random.Generator) else None

    def _set_generator_state(self, copy: int, state: Any) -> None:
        self._envs[copy].np_random.bit_generator.state = state

    def _row_checksum(self, copy: int) -> int:
        checksum = 0
        for *_, slots in self._slots:
            checksum = zlib.crc32(slots[copy].tobytes(), checksum)
        return checksum


def _as_rows(data: bytes | bytearray, like: np.ndarray) -> np.ndarray:
    return np.frombuffer(data, like.dtype).reshape(-1, *like.shape)


def _as_json(value: Any) -> str:
    return json.dumps(value, default=np.ndarray.tolist)
