"""The run folder, held by one process at a time."""

import itertools
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from paceline.core.errors import UsageError
from paceline.runs.checkpoints import Checkpoints
from paceline.storage import names
from paceline.storage.location import Location
from paceline.storage.locks import DiskLock, Lease, lock

_SIGNS_OF_A_RUN = (names.CONFIG, names.METRICS, names.EPISODES, names.LATEST, names.BEST)


class RunFolder:
    def __init__(self, location: Location, held: DiskLock | Lease) -> None:
        self.location, self.lock = location, held
        self.checkpoints = Checkpoints(location / names.CHECKPOINTS)

    @property
    def holds_a_run(self) -> bool:
        """One that ended before its first report has left nothing that another could lose."""
        present, steps = self.location.names(), self.checkpoints.steps()
        if steps != [0]:
            return bool(steps) or any(name in present for name in _SIGNS_OF_A_RUN)
        if names.METRICS not in present:
            return False
        with (self.location / names.METRICS).open() as metrics:
            return bool(metrics.read(1))

    @property
    def holds_only_a_config(self) -> bool:
        signs = set(self.location.names()) & {*_SIGNS_OF_A_RUN, names.CHECKPOINTS}
        return signs == {names.CONFIG}

    def tidy(self, is_new: bool) -> None:
        """Remove what a killed process left half written, and a false start's policies."""
        location = self.location
        for folder in (location, location / names.CHECKPOINTS, location / names.POLICIES):
            folder.remove_drafts()
        for name in (names.LATEST, names.BEST) if is_new else ():
            (location / name).remove()


@contextmanager
def claimed(location: Location) -> Iterator[RunFolder]:
    """Folders that are made for it, and stay empty, are taken back."""
    with ExitStack() as stack:
        with location.explained("start a run in", UsageError):
            if not location.system:
                _make(Path(location.path), stack)
            held = lock(location)
        stack.callback(held.release)
        yield RunFolder(location, held)


@contextmanager
def claimed_anew(env: str, algorithm: str) -> Iterator[RunFolder]:
    parts = (re.sub(r"[^\w.-]+", "-", x.rpartition(":")[2]).strip("-.") for x in (env, algorithm))
    stem, runs = "-".join([*parts, time.strftime("%Y%m%d-%H%M%S")]), Location.of("runs")
    with ExitStack() as stack:
        with runs.explained("start a run in", UsageError):
            _make(Path(runs.path), stack)
            for attempt in itertools.count(1):
                location = runs / (stem if attempt == 1 else f"{stem}-{attempt}")
                with suppress(FileExistsError):
                    Path(location.path).mkdir()
                    break
        stack.callback(_remove_if_empty, Path(location.path))
        yield stack.enter_context(claimed(location))


def _make(path: Path, stack: ExitStack) -> None:
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            stack.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
