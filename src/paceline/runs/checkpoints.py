"""The folder of checkpoints: writing them, keeping the newest, and finding one that is whole."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from paceline.core.errors import RunError, UsageError
from paceline.policy.storage import Description, Versioned, refuse_newer
from paceline.storage import names
from paceline.storage.archive import DamagedError, Reader, Writer
from paceline.storage.location import Location

FORMAT = 1
_HEADER = "checkpoint"


class Header(msgspec.Struct):
    format: int
    settings: dict[str, Any]
    policy: Description
    machine: dict[str, Any]  # what the last bits of results depend on
    logs: dict[str, int]  # their sizes


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    archive: Reader
    damaged: dict[Location, str]  # the newer ones that were passed over, and why


class Checkpoints:
    def __init__(self, folder: Location) -> None:
        self._folder = folder

    def steps(self) -> list[int]:
        return list(self._files())

    def policy_at(self, steps: int) -> Location:
        return self._folder / f"{steps}{names.POLICY_SUFFIX}"

    @contextmanager
    def writing(self, steps: int, header: Header) -> Iterator[Writer]:
        location = self._folder / f"{steps}{names.CHECKPOINT_SUFFIX}"
        with location.writing() as file, Writer(file) as archive:
            archive.record(_HEADER, header)
            yield archive

    def prune(self, keep: int) -> None:
        """The one from before the first step goes too: to fall back on it is to start again."""
        files = self._files()
        for steps in list(files)[:-1]:
            if not steps or steps not in list(files)[-keep:]:
                self.policy_at(steps).remove()
                files[steps].remove()

    def open_newest(self, stack: ExitStack) -> Checkpoint:
        damaged: dict[Location, str] = {}
        for location in reversed(self._files().values()):
            try:
                with location.explained("read", RunError):
                    return _open(location, stack, damaged)
            except DamagedError as error:
                damaged[location] = str(error)
        problems = "".join(f" {file} is damaged: {why}." for file, why in damaged.items())
        raise RunError(
            f"The run cannot be resumed: {self._folder} holds no checkpoint that loads.{problems} "
            "To go on from its policy in a new run, use --from and another --out."
        )

    def set_aside(self, location: Location) -> None:
        """So that it does not count among the newest."""
        location.rename(self._folder / f"{location.path.rpartition('/')[2]}.damaged")

    def _files(self) -> dict[int, Location]:
        return names.by_step(self._folder, names.CHECKPOINT_SUFFIX)


def _open(location: Location, stack: ExitStack, damaged: dict[Location, str]) -> Checkpoint:
    archive = Reader(stack.enter_context(location.open()))
    if not archive.has(_HEADER):
        raise UsageError(f"{location} is not a Paceline checkpoint.")
    refuse_newer(location, archive.record(_HEADER, Versioned).format, FORMAT)
    archive.check_complete()
    return Checkpoint(archive.record(_HEADER, Header), archive, damaged)
