"""The interface between an algorithm and everything else.

An agent is a frozen dataclass whose fields are its settings and whose methods are pure functions.
It never sees an environment or a buffer: it acts on rows, and learns from unrolls.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from paceline.agents import presets
from paceline.core.schedules import Schedule
from paceline.core.settings import Fraction, NonNegative, setting
from paceline.core.types import Action, Clock, Metrics, PyTree, Spec, TimeStep, Unroll
from paceline.networks.torso import NetworkSettings


class State(NamedTuple):
    """A saved policy holds the weights and the statistics."""

    weights: PyTree
    optimizer: PyTree
    targets: PyTree = None
    statistics: PyTree = None  # whatever else changes in learning, but not by gradient


class Decision(NamedTuple):
    action: Action
    lane: PyTree = None  # memory and noise, handed back with the lane's next row
    extras: PyTree = None  # stored with the row, for `update`


class Update(NamedTuple):
    state: State
    metrics: Metrics
    errors: Array | None = None  # [rows, B], for prioritised replay


@dataclass(frozen=True)
class Rollouts:
    """Every `rollout` rows, learn from those rows and from `lead` earlier ones.

    An action that was chosen more than `max_lag` updates ago gets no weight.
    """

    rollout: int
    lead: int = 0
    max_lag: int = 0


@dataclass(frozen=True)
class Replay:
    """Every `rollout` rows, learn from samples of `columns` windows of `length` transitions."""

    rollout: int
    length: int
    columns: int
    capacity: int
    warmup: int
    updates_per_step: float
    alpha: float = 0.0  # how much priorities count; 0 samples uniformly
    beta: Schedule = 1.0


@dataclass(frozen=True, kw_only=True)
class Agent(NetworkSettings, ABC):
    # What a run uses when neither its flags nor a preset say.
    default_envs: ClassVar[int] = 8
    default_steps: ClassVar[int] = 500_000
    updates_add_up: ClassVar[bool] = True  # whether several learners may combine their steps

    learning_rate: Schedule = setting(3e-4, "step size; a number or a schedule")
    max_grad_norm: NonNegative = setting(0.5, "gradients are shortened to this; 0 is off")
    gamma: Fraction = setting(0.99, "discount")
    normalize: bool = setting(True, "standardise observations by running statistics")
    scale_rewards: bool = setting(True, "divide rewards by a running measure of their size")
    clip_rewards: bool = setting(False, "learn from rewards clipped to [-1, 1]")
    curiosity: NonNegative = setting(0.0, "weight of the ICM bonus; 0 is off")

    @classmethod
    def family(cls) -> str:
        """The built-in algorithm that this is or derives from, or else its own name."""
        for base in cls.__mro__:
            name = base.__name__.lower()
            if base is not Agent and base.__module__ == f"{__package__}.{name}":
                return name
        return cls.__name__

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The preset for an environment, or one such as "paper", with changes."""
        preset = presets.named(cls.family(), name)
        return cls(**{key: preset[key] for key in preset if key in cls.names()} | changes)

    def for_fine_tuning(self) -> dict[str, Any]:
        """Settings that suit a start from trained weights better than these."""
        return {}

    @property
    def batch_rows(self) -> int:
        """About how many rows a gradient step takes, to judge whether more threads would pay."""
        return getattr(self, "batch_size", 256)

    @abstractmethod
    def needs(self, spec: Spec) -> Rollouts | Replay:
        """What to feed `update`. Raises `UsageError` if the environment does not suit."""

    @abstractmethod
    def init(self, spec: Spec, key: Array) -> State: ...

    @abstractmethod
    def begin(self, state: State, lanes: int) -> PyTree:
        """What each lane carries from row to row. `act` clears it on `first` rows."""

    @abstractmethod
    def act(
        self, state: State, lane: PyTree, step: TimeStep, key: Array, clock: Clock, explore: bool
    ) -> Decision:
        """Choose for one row of B lanes: greedily, unless `explore`."""

    @abstractmethod
    def value(self, state: State, lane: PyTree, step: TimeStep) -> Array:
        """The expected return from one row of B lanes."""

    @abstractmethod
    def update(self, state: State, unroll: Unroll, key: Array, clock: Clock) -> Update:
        """Learn. Every mean must honour `unroll.weight`."""
