"""The two kinds of opened environment that a loop can be given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs.board import Board
from paceline.envs.crashes import Faults
from paceline.envs.final_info import FinalInfo

if TYPE_CHECKING:
    from paceline.envs.journal import Episode


class HostBatch(ABC):
    """Copies that run outside JAX. A copy whose episode has ended resets on its next step."""

    spec: Spec
    count: int
    board: Board
    workers = 0
    needs_own_thread = False  # whether it must be stepped on the thread that opened it

    @abstractmethod
    def reset(self, seeds: np.ndarray, once: bool, stop: Stop) -> Faults:
        """Begin an episode in each copy. With `once`, copies may rest when it has ended."""

    @abstractmethod
    def step(self, stop: Stop) -> Faults:
        """Carry out the actions on the board, and write the outcome there."""

    @abstractmethod
    def rebuild(self, rows: list[int], seeds: np.ndarray, stop: Stop) -> Faults:
        """Make at least these copies again, and reset them. There is a seed for every row."""

    @abstractmethod
    def rest(self, rows: list[int]) -> None:
        """Have these copies, which were just reset, give a first row on the next step."""

    @abstractmethod
    def take_final_info(self) -> list[FinalInfo]:
        """Of the episodes since the last call, in parts that do not depend on the workers."""

    @abstractmethod
    def episodes(self) -> list[Episode | None]:
        """What `replay` needs to bring each copy back to where it is, if it can."""

    @abstractmethod
    def replay(self, episodes: list[Episode | None], seeds: np.ndarray, stop: Stop) -> list[int]:
        """Returns the copies that could not be brought back. Those are reset with their seeds."""

    @abstractmethod
    def close(self) -> None: ...


@dataclass(frozen=True)
class JaxBatch:
    """Copies of a pure environment, to be compiled into the loop."""

    env: Any
    spec: Spec
    count: int
    workers = 0

    def close(self) -> None:
        """There is nothing to release."""


def checked_spec(
    observation_space: Space | None,
    action_space: Space | None,
    episode_limit: int | None,
) -> Spec:
    if observation_space is None or action_space is None:
        raise UsageError("The environment must have an observation_space and an action_space.")
    observation_space, unread = spaces.without_text(observation_space)
    spaces.check_supported(observation_space, "observation")
    spaces.check_supported(action_space, "action")
    return Spec(observation_space, action_space, episode_limit=episode_limit, unread=tuple(unread))
