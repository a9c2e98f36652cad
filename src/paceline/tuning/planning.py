"""All that is settled before a study's trials start: its settings, its space and its folder."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from paceline.core.errors import UsageError
from paceline.core.settings import Size
from paceline.groups.folder import as_recorded, claim
from paceline.groups.planning import SeedCount
from paceline.runs import resuming
from paceline.runs.config import Config, RunSettings
from paceline.runs.folder import RunFolder, claimed_anew
from paceline.runs.order import Order
from paceline.storage import names
from paceline.tuning.outcome import TRIALS
from paceline.tuning.space import Space, search_table

SETTINGS = "study.toml"

# Any other change would make new scores incomparable with the old.
_MAY_CHANGE = {"trials", "time_limit", "workers", "threads", "step_timeout"}


@dataclass(frozen=True, kw_only=True)
class StudySettings(RunSettings):
    trials: Size = 30
    seeds: SeedCount = 3
    eval_episodes: Size = 10
    search: dict[str, Any] | None = None


class Plan(NamedTuple):
    config: Config
    settings: StudySettings
    space: Space
    folder: RunFolder


def plan(order: Order, stack: ExitStack) -> Plan:
    folder = None if order.out is None else claim(order.out, stack)
    stored, has_begun = None, False
    if folder:
        if names.by_seed(folder.location):
            raise UsageError(f"{folder.location} holds a group of seeds. Pass another --out.")
        has_begun = (folder.location / TRIALS).is_file()
        if has_begun and not order.resume:
            raise UsageError(
                f"{folder.location} already holds a study. Pass --resume, or another --out."
            )
        if order.resume and (folder.location / SETTINGS).is_file():
            stored = resuming.inherited(folder.location / SETTINGS)
    config = order.resolved(StudySettings, stored)
    assert isinstance(config.run, StudySettings)
    table = search_table(config.agent, config.run.search or {}, fixed=order.changes)
    space, settings = Space(config.agent, table), replace(config.run, search=table)
    config = replace(config, run=settings)
    earlier = as_recorded(stored, config) if stored and has_begun else {}
    if found := resuming.conflicts(config, earlier, _MAY_CHANGE):
        raise UsageError(f"The study cannot be resumed with other settings: {found}.")
    if folder is None:
        folder = stack.enter_context(claimed_anew(config.source.name, f"{config.algorithm}-tune"))
    return Plan(config, settings, space, folder)
