"""All that is settled before an environment is opened: the settings, the folder and the start."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from paceline.core.errors import UsageError
from paceline.runs import resuming
from paceline.runs.checkpoints import Checkpoint
from paceline.runs.config import Config, RunSettings
from paceline.runs.fine_tuning import Parent
from paceline.runs.folder import RunFolder, claimed, claimed_anew
from paceline.runs.order import Order
from paceline.storage import names
from paceline.storage.location import Location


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
            config = order.resolved(kind, stored, fine_tunes=order.parent is not None)
            resuming.refuse_conflicts(config, checkpoint.header.settings)
        elif order.parent is not None:
            parent = Parent.open(order.parent, order.checkpoint)
            config = order.resolved(kind, parent.inherited(), fine_tunes=True)
        else:
            config = order.resolved(kind)
        if order.save and folder is None:
            folder = stack.enter_context(claimed_anew(config.source.name, config.algorithm))
        yield Job(config, folder, checkpoint, parent)
