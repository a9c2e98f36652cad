"""A file or a folder, on a disk or behind an fsspec URL."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Self

import fsspec

from paceline.core.errors import (
    PacelineError,
    RunError,
    UsageError,
    missing_extra,
    without_password,
)

_DRAFT = ".draft"


@dataclass(frozen=True)
class Location:
    system: Any = field(compare=False)  # an fsspec file system, or None for a disk
    path: str
    shown: str

    @classmethod
    def of(cls, given: str | Path | Location) -> Self:
        if isinstance(given, cls):
            return given
        text = str(given).removeprefix("file://")
        if "://" not in text:
            path = Path(text).expanduser()  # made absolute, as an environment may change folder
            return cls(None, str(path.absolute()), str(path))
        try:
            # Of its own and with no cache of listings: other processes change what is there.
            system, path = fsspec.url_to_fs(
                text, skip_instance_cache=True, use_listings_cache=False
            )
        except ImportError as error:
            is_s3, text = text.startswith("s3"), without_password(text)
            raise missing_extra(text, "s3") if is_s3 else UsageError(f"{text}: {error}") from None
        except ValueError as error:
            raise UsageError(f"Cannot open {without_password(text)}: {error}") from None
        return cls(system, str(path).rstrip("/"), text.rstrip("/"))

    def __truediv__(self, name: str) -> Location:
        shown = f"{self.shown}/{name}" if self.system else str(Path(self.shown, name))
        return Location(self.system, f"{self.path}/{name}", shown)

    def __str__(self) -> str:
        return without_password(self.shown)

    @property
    def for_users(self) -> Path | str:
        return self.shown if self.system else Path(self.shown)

    def is_file(self) -> bool:
        with self.explained("read", UsageError):
            return self.system.isfile(self.path) if self.system else Path(self.path).is_file()

    def exists(self) -> bool:
        with self.explained("read", UsageError):
            return self.system.exists(self.path) if self.system else Path(self.path).exists()

    def names(self) -> list[str]:
        """What a folder holds. One that does not exist holds nothing."""
        with self.explained("read", UsageError), suppress(FileNotFoundError, NotADirectoryError):
            if self.system:
                return [path.rpartition("/")[2] for path in self.system.ls(self.path, detail=False)]
            return [entry.name for entry in Path(self.path).iterdir()]
        return []

    def open(self) -> BinaryIO:
        with self.explained("read", UsageError):
            return self.system.open(self.path, "rb") if self.system else Path(self.path).open("rb")

    def read(self) -> bytes:
        with self.explained("read", UsageError), self.open() as file:
            return file.read()

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The file itself, or a copy of it for as long as it is needed."""
        if not self.system:
            yield Path(self.path)
            return
        with TemporaryDirectory(prefix="paceline-") as folder:
            self.download(Path(folder, "file"))
            yield Path(folder, "file")

    def download(self, path: Path) -> None:
        with self.explained("read", UsageError):
            self.system.get_file(self.path, str(path))

    @contextmanager
    def writing(self, failure: type[PacelineError] = RunError) -> Iterator[BinaryIO]:
        """The file is replaced in one step, so a crash or a full disk leaves the old one whole."""
        with self.explained("write", failure):
            if self.system:
                self.make_parents()
                with self.system.transaction, self.system.open(self.path, "wb") as file:
                    yield file
            else:
                with _replacing(Path(self.path)) as file:
                    yield file

    def make_parents(self) -> None:
        """An object store has no folders, and a misspelt bucket must not be created."""
        if self.path.startswith("/"):
            self.system.makedirs(self.path.rpartition("/")[0], exist_ok=True)

    def write(self, data: bytes, failure: type[PacelineError] = RunError) -> None:
        with self.writing(failure) as file:
            file.write(data)

    def upload(self, path: Path) -> None:
        with path.open("rb") as source, self.writing() as file:
            shutil.copyfileobj(source, file)

    def rename(self, other: Location) -> None:
        with self.explained("rename", RunError):
            if not self.system:
                Path(self.path).replace(other.path)
                return
            try:  # fsspec's general `mv` takes a name with * or [ for a pattern
                self.system.cp_file(self.path, other.path)
            except NotImplementedError:  # as over SFTP, which has a plain `mv` of its own
                self.system.mv(self.path, other.path)
            else:
                self.system.rm_file(self.path)

    def remove(self) -> None:
        with self.explained("remove", RunError), suppress(FileNotFoundError):
            if not self.system:
                Path(self.path).unlink()
            elif self.exists():  # not every store raises that error
                self.system.rm_file(self.path)

    def remove_drafts(self) -> None:
        """Those that a killed process left in this folder."""
        for name in self.names():
            if name.startswith(".") and name.endswith(_DRAFT):
                (self / name).remove()

    @contextmanager
    def explained(self, verb: str, kind: type[PacelineError]) -> Iterator[None]:
        """Each remote store has errors of its own, such as for missing credentials."""
        expected = Exception if self.system else OSError
        try:
            yield
        except PacelineError:
            raise
        except expected as error:
            reason = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise kind(f"Cannot {verb} {self}: {reason}.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{_DRAFT}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    # Or a power cut could keep the removal of an older file, and lose this one's name.
    with suppress(OSError):  # not every file system can sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
