"""The environment that is being checked, of which each trial opens a copy of its own."""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from paceline.checking.deadline import Deadline
from paceline.checking.jax_player import JaxPlayer
from paceline.checking.players import HostPlayer, Player
from paceline.checking.taps import SingleTap, Tap, VectorTap
from paceline.core.errors import UsageError
from paceline.core.types import TimeStep
from paceline.envs import sources
from paceline.envs.batch import JaxBatch
from paceline.envs.makers import is_single
from paceline.envs.vector import Vector

_COPIES = 8  # of one that comes in batches
_PLAY_SHARE = 1 / 12  # of the time limit, for each of the few times that it is played


class Subject:
    def __init__(self, env: Any, request: sources.Request, deadline: Deadline) -> None:
        self.source, self.deadline = sources.resolve(env), deadline
        # Seeding the global generators would hide that the environment's own seed does too little.
        self._request = request._replace(copies=_COPIES, workers=0, seeds_globals=False)
        self._make = self.source.maker and request.fill_in(self.source.maker)
        self.is_borrowed = self._make is None and not isinstance(env, str)
        self.was_made = self.is_borrowed  # until then, a refusal is of the name or the arguments
        self._env = env
        if self.is_borrowed and request.env_args:
            raise UsageError("This environment exists already, so it cannot take env_args.")

    @contextmanager
    def made(self) -> Iterator[Any]:
        """A fresh copy where there can be one. No two are open at once, as they may hold a port."""
        env = self._env if self._make is None else self._make()
        self.deadline.note_progress()
        try:
            yield env
        finally:
            if self._make is not None and isinstance(env, gym.Env | VectorEnv):
                env.close()

    @contextmanager
    def opened(self, seed: int, tap_class: type[SingleTap] = SingleTap) -> Iterator[Player]:
        request = self._request._replace(seed=seed)
        with ExitStack() as stack:
            env, source = stack.enter_context(self.made()), self.source
            tap: Tap | None = tap_class(env) if is_single(env) else None
            if self._make is not None or self.is_borrowed:
                source, self.was_made = sources.of_object(tap or env), True
                limit = None if tap and self._make else request.max_episode_steps  # it has it now
                request = request._replace(env_args={}, max_episode_steps=limit)
            batch = stack.enter_context(closing(source.open(request)))
            self.was_made = True
            if isinstance(batch, JaxBatch):
                yield JaxPlayer(batch)
                return
            if isinstance(batch, Vector):
                stand_in: Any = VectorTap(batch.env)
                tap = batch.env = stand_in
            assert tap is not None
            yield HostPlayer(batch, tap)

    def play(self, player: Player, seed: int, most: int) -> Iterator[TimeStep]:
        """Up to `most` rows, and fewer if the environment is slow."""
        ends = None
        for number, row in enumerate(itertools.islice(player.rows(seed), most)):
            self.deadline.note_progress()
            yield row
            if number == 1:  # the first reset and step may have had to start or compile something
                ends = time.monotonic() + _PLAY_SHARE * self.deadline.seconds
            if ends and time.monotonic() > ends:
                return
