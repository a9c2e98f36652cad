"""All that is settled before a group's seeds start: its settings, its folder and its seeds."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import msgspec

from paceline.core.errors import UsageError, without_password
from paceline.groups.folder import as_recorded, claim
from paceline.runs import resuming
from paceline.runs.config import Config, RunSettings
from paceline.runs.fine_tuning import Parent
from paceline.runs.folder import RunFolder, claimed_anew
from paceline.runs.order import Order
from paceline.storage import names
from paceline.storage.location import Location

SETTINGS, ERROR = "group.toml", "error.txt"

SeedCount = Annotated[int, msgspec.Meta(ge=1, le=10_000)]


@dataclass(frozen=True, kw_only=True)
class GroupSettings(RunSettings):
    seeds: SeedCount
    # The policy that --from named, for the seeds that only start after a resume.
    started_from: str | None = None

    def storable(self) -> Self:
        return replace(self, started_from=self.started_from and without_password(self.started_from))


class Plan(NamedTuple):
    config: Config
    settings: GroupSettings
    folder: Location | None


def is_for_a_group(order: Order) -> bool:
    if "seeds" in order.flags:
        return True
    if order.out is None or not order.save:
        return False
    folder = Location.of(order.out)
    present = folder.names()
    return SETTINGS in present or (names.CONFIG not in present and bool(names.by_seed(folder)))


def plan(order: Order, stack: ExitStack) -> Plan:
    folder = claim(order.out, stack) if order.save and order.out is not None else None
    if folder and "memory" in getattr(folder.location.system, "protocol", ()):
        raise UsageError(f"Seeds train in other processes, which cannot reach {folder.location}.")
    has_begun = folder is not None and _has_begun(folder)
    if folder and has_begun and not order.resume:
        raise UsageError(
            f"{folder.location} already holds a group of seeds. Pass --resume, or another --out."
        )
    is_counted = "seeds" in order.flags
    # Until a seed has begun, a whole command takes the place of the one before it.
    continues = order.resume and (has_begun or not is_counted)
    if folder and continues and (folder.location / SETTINGS).is_file():
        config = _continued(order, resuming.inherited(folder.location / SETTINGS), has_begun)
    elif not is_counted:
        raise UsageError(f"{order.out} is for a group of seeds. Pass --seeds, or another --out.")
    else:
        config = _new(order)
    if order.save and folder is None:
        folder = stack.enter_context(claimed_anew(config.source.name, config.algorithm))
    assert isinstance(config.run, GroupSettings)
    return Plan(config, config.run, folder.location if folder else None)


def _has_begun(group: RunFolder) -> bool:
    seeds = names.by_seed(group.location).values()
    return any(RunFolder(location, group.lock).holds_a_run for location in seeds)


def _new(order: Order) -> Config:
    if order.parent is None:
        return order.resolved(GroupSettings)
    parent = Parent.open(order.parent, order.checkpoint)
    inherited = parent.inherited() | {"started_from": _full_name(parent)}
    return order.resolved(GroupSettings, inherited, fine_tunes=True)


def _full_name(parent: Parent) -> str:
    return parent.location.shown if parent.location.system else parent.location.path


def _continued(order: Order, stored: dict[str, Any], has_begun: bool) -> Config:
    if ":***@" in stored.get("started_from", ""):
        if order.parent is None:
            raise UsageError("The password in this group's --from was not stored. Pass it again.")
        stored = stored | {"started_from": _full_name(Parent.open(order.parent, order.checkpoint))}
    config = order.resolved(GroupSettings, stored)
    if has_begun:  # here, as a seed that has yet to start would take any settings
        then = as_recorded(stored, config)
        if (seeds := then.pop("seeds")) > config.as_data()["seeds"]:
            raise UsageError(f"The group has {seeds} seeds, so --seeds cannot be less.")
        resuming.refuse_conflicts(config, then)
    return config
