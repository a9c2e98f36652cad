"""Reading the logs of a run or a group of seeds, which may be remote or still being written."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import fsspec  # type: ignore[import-untyped, unused-ignore]
import msgspec

from paceline.core.errors import UsageError

T = TypeVar("T")

FORMAT = 1
CONFIG, METRICS, EPISODES = "config.toml", "metrics.jsonl", "episodes.jsonl"


class Episode(msgspec.Struct, rename={"total": "return"}, gc=False):
    step: int
    total: float
    length: int
    thinned: int = 1  # how many episodes this one stands for


@dataclass(frozen=True)
class RunLog:
    files: Any  # an fsspec file system
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @cached_property
    def reports(self) -> list[dict[str, Any]]:
        """In order of steps. Where a run went back and did some again, the later reports hold."""
        kept: list[dict[str, Any]] = []
        for report in self._lines(METRICS, dict[str, Any]):
            if (version := report.pop("format", FORMAT)) != FORMAT:
                raise UsageError(
                    f"{self.path} is in format {version!r}, and this release reads {FORMAT}."
                )
            if isinstance(report.get("steps"), int):
                while kept and kept[-1]["steps"] >= report["steps"]:
                    kept.pop()
                kept.append(report)
        return kept

    def episodes(self) -> Iterator[Episode]:
        return self._lines(EPISODES, Episode)

    def env(self) -> str | None:
        with suppress(OSError, ValueError, KeyError):  # it only gives the picture a title
            return str(tomllib.loads(self.files.cat_file(f"{self.path}/{CONFIG}").decode())["env"])
        return None

    def _lines(self, name: str, kind: type[T]) -> Iterator[T]:
        decoder, path = msgspec.json.Decoder(kind), f"{self.path}/{name}"
        with explained(f"read {path}"), suppress(FileNotFoundError), self.files.open(path) as file:
            for line in file:
                try:
                    yield decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # torn by a crash, or half written


def find(run: str) -> tuple[str, list[RunLog]]:
    """The full path of a run and its log; or of a group, and the log of each of its seeds."""
    files, path = locate(run)
    path = path.removesuffix(f"/{METRICS}").rstrip("/")
    with explained(f"read {run}"):
        if files.isfile(f"{path}/{METRICS}"):
            return path, [RunLog(files, path)]
        if not files.exists(path):
            raise UsageError(f"There is no run {run}.")
        inside = [entry.rstrip("/") for entry in files.ls(path, detail=False)]
    seeds = {int(m[1]): entry for entry in inside if (m := re.search(r"/seed-(\d+)$", entry))}
    if not seeds:
        raise UsageError(
            f"{run} is not a run folder, which holds {METRICS}, nor a group of them named seed-0 "
            "and so on."
        )
    return path, [RunLog(files, seeds[number]) for number in sorted(seeds)]


def locate(url: str) -> tuple[Any, str]:
    """The file system of a path or URL, and the path within it."""
    try:
        return fsspec.url_to_fs(url)
    except (ImportError, ValueError, OSError) as error:  # fsspec names the package to install
        raise UsageError(f"Cannot open {url}: {error}") from None


@contextmanager
def explained(attempt: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot {attempt}: {error.strerror or error}.") from None
