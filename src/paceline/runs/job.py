"""All that is settled before an environment is opened: the settings, the folder and the start."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paceline.core.errors import UsageError
from paceline.runs import resuming
from paceline.runs.checkpoints import Checkpoint
from paceline.runs.config import Config, RunSettings
from paceline.runs.fine_tuning import Parent
from paceline.runs.folder import RunFolder, claimed, claimed_anew
from paceline.runs.resolving import resolve
from paceline.storage import names
from paceline.storage.location import Location


@dataclass(frozen=True)
class Order:
    """What a user has asked for."""

    flags: dict[str, Any]  # None for those that were not given
    changes: Mapping[str, Any]  # by `--set`
    config_file: str | Path | None = None
    out: str | Path | None = None
    resume: bool = False
    parent: str | Path | None = None  # by `--from`
    checkpoint: str | int | None = None  # of the parent
    save: bool = True

    def __post_init__(self) -> None:
        if self.resume and (self.out is None or not self.save):
            raise UsageError("--resume continues the run in --out, so it needs that folder.")
        if self.checkpoint is not None and self.parent is None:
            raise UsageError("--checkpoint picks the policy of --from. --resume takes the newest.")


@dataclass(frozen=True)
class Job:
    config: Config
    folder: RunFolder | None
    checkpoint: Checkpoint | None
    parent: Parent | None


@contextmanager
def prepared(order: Order, kind: type[RunSettings] = RunSettings) -> Iterator[Job]:
    with ExitStack() as stack:
        folder = checkpoint = parent = None
        given = (order.flags, order.changes, order.config_file, kind)
        if order.save and order.out is not None:
            folder = stack.enter_context(claimed(Location.of(order.out)))
        if folder and folder.holds_a_run:
            if folder.holds_only_a_config:
                raise UsageError(
                    f"A run in {folder.location} would write over its {names.CONFIG}. "
                    "Choose another --out."
                )
            if not order.resume:
                raise UsageError(
                    f"{folder.location} already holds a run. Pass --resume, or another --out."
                )
            checkpoint = folder.checkpoints.open_newest(stack)
            stored = resuming.inherited(folder.location / names.CONFIG)
            config = resolve(*given, stored, fine_tunes=order.parent is not None)
            resuming.refuse_conflicts(config, checkpoint.header.settings)
        elif order.parent is not None:
            parent = Parent.open(order.parent, order.checkpoint)
            config = resolve(*given, parent.inherited(), fine_tunes=True)
        else:
            config = resolve(*given)
        if order.save and folder is None:
            folder = stack.enter_context(claimed_anew(config.source.name, config.algorithm))
        yield Job(config, folder, checkpoint, parent)
