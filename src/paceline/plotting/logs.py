"""Reading the logs of a run or a group of seeds, which may be remote or still being written."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from paceline.core.errors import UsageError
from paceline.storage.location import Location
from paceline.storage.names import CONFIG, EPISODES, LOG_FORMAT, METRICS, by_seed


class Episode(msgspec.Struct, rename={"total": "return"}, gc=False):
    step: int
    total: float
    length: int
    thinned: int = 1  # how many episodes this one stands for


@dataclass(frozen=True)
class RunLog:
    folder: Location

    @property
    def path(self) -> str:
        return self.folder.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @cached_property
    def reports(self) -> list[dict[str, Any]]:
        """In order of steps. Where a run went back and did some again, the later reports hold."""
        kept: list[dict[str, Any]] = []
        for report in self._lines(METRICS, dict[str, Any]):
            if (version := report.pop("format", LOG_FORMAT)) != LOG_FORMAT:
                raise UsageError(
                    f"{self.path} is in format {version!r}, and this release reads {LOG_FORMAT}."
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
            return str(tomllib.loads((self.folder / CONFIG).read().decode())["env"])
        return None

    def _lines[T](self, name: str, kind: type[T]) -> Iterator[T]:
        decoder, location = msgspec.json.Decoder(kind), self.folder / name
        if not location.is_file():
            return
        with location.open() as file:
            for line in file:
                try:
                    yield decoder.decode(line)
                except msgspec.DecodeError, UnicodeDecodeError:
                    continue  # torn by a crash, or half written


def find(run: str) -> tuple[str, list[RunLog]]:
    """The full path of a run and its log; or of a group, and the log of each of its seeds."""
    folder = Location.of(run.removesuffix(f"/{METRICS}"))
    if (folder / METRICS).is_file():
        return folder.path, [RunLog(folder)]
    if seeds := by_seed(folder):
        return folder.path, [RunLog(seed) for seed in seeds.values()]
    if not folder.exists():
        raise UsageError(f"There is no run {run}.")
    raise UsageError(
        f"{run} is not a run folder, which holds {METRICS}, nor a group of them named seed-0 "
        "and so on."
    )
