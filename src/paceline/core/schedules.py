"""Settings that change as training goes on."""

from typing import Annotated, Any

import msgspec

from paceline.core.types import Clock

type _Value = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


class Linear(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A value that moves from `start` to `end` and stays there.

    It takes `fraction` of the run to get there, or `steps` environment steps if that is given.
    """

    start: _Value
    end: _Value
    fraction: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    steps: Annotated[int, msgspec.Meta(gt=0)] | None = None


type Schedule = _Value | Linear


def current(schedule: Schedule, clock: Clock) -> Any:
    """The value that a schedule, or a constant, has now."""
    if not isinstance(schedule, Linear):
        return schedule
    if schedule.steps is None:
        share = clock.progress / schedule.fraction
    else:
        share = clock.steps / float(schedule.steps)
    return schedule.start + (schedule.end - schedule.start) * share.clip(0, 1)
