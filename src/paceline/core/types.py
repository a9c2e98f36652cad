"""The data that passes between environments, agents and loops."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from gymnasium import Space
    from jax import Array

type PyTree = Any
type Metrics = dict[str, Array]
type MaskSource = Literal["info", "observation", "method", "message"]


@dataclass(frozen=True)
class Spec:
    """All that an agent may know about one copy of an environment."""

    observation_space: Space
    action_space: Space
    mask_source: MaskSource | None = None
    episode_limit: int | None = None
    wrappers: tuple[str, ...] = ()  # that change observations or actions, from the innermost out
    unread: tuple[tuple[Any, ...], ...] = ()  # the paths to an observation's entries of text


class TimeStep(NamedTuple):
    """One row of what an environment says.

    An episode's final observation has a row of its own, marked `last`. The action taken there is
    ignored and the next row is a `first`. So the row after a real step is always its outcome.
    """

    observation: PyTree
    reward: Array  # earned on the way to this row; 0 on a first row
    first: Array
    last: Array
    terminal: Array  # a last row with no future, as opposed to one cut by a time limit
    mask: Array | None  # which discrete choices are allowed, all groups end to end


class Action(NamedTuple):
    """An action in the policy's own terms, whatever the shape of the action space."""

    discrete: Array  # [..., groups], each counted from 0
    continuous: Array  # [..., dimensions], unclipped; -1 and 1 stand for the bounds


class Unroll(NamedTuple):
    """Consecutive rows from B lanes: the only thing that an agent learns from."""

    steps: TimeStep  # [T + 1, B]
    actions: Action  # [T, B]
    extras: PyTree  # [T, B], whatever `act` asked to keep
    weight: Array  # [T, B], 0 where the row is not a real step


class Clock(NamedTuple):
    """How far training has come."""

    steps: Array  # real environment steps, as a float
    progress: Array  # the same as a share of the run
