"""The files of a run that only grow: its metrics and its episodes."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from paceline.core.errors import RunError
from paceline.loops.tally import Episodes
from paceline.storage.location import Location
from paceline.storage.names import EPISODES, LOG_FORMAT, METRICS

NAMES = (METRICS, EPISODES)

# The episode log is complete until it has used up this many lines, which come back at this rate.
_BURST_LINES = 100_000
_LINES_PER_SECOND = 1_000


class Logs:
    """A remote store cannot append, so its logs grow on the disk and `sync` sends them."""

    def __init__(self, folder: Location, sizes: dict[str, int]) -> None:
        """Cuts each log back to its size, and so to the checkpoint that gave it."""
        self._folder = folder
        self._staging = TemporaryDirectory(prefix="paceline-") if folder.system else None
        self._disk = Location.of(self._staging.name) if self._staging else folder
        self._sent: dict[str, int] = {}
        for name in NAMES:
            size, file = sizes.get(name, 0), self._disk / name
            if self._staging and size and (folder / name).is_file():
                (folder / name).download(Path(file.path))
            with file.explained("write", RunError), Path(file.path).open("ab") as log:
                log.truncate(min(size, log.tell()))
        self._allowance, self._counted_at = float(_BURST_LINES), time.monotonic()

    def add_metrics(self, metrics: dict[str, Any]) -> None:
        self._append(METRICS, [metrics])

    def add_episodes(self, episodes: Episodes) -> None:
        """Where lines run short, keep every nth episode and mark it with `thinned: n`."""
        now = time.monotonic()
        earned = (now - self._counted_at) * _LINES_PER_SECOND
        self._allowance, self._counted_at = min(self._allowance + earned, _BURST_LINES), now
        if not (count := len(episodes.steps)):
            return
        stride = -(-count // max(1, int(self._allowance)))
        mark = {"thinned": stride} if stride > 1 else {}
        lines = [
            {"step": step, "return": total, "length": length}
            | {"ended": "terminated" if terminated else "truncated", **mark}
            for step, total, length, terminated in zip(
                *(column[::stride].tolist() for column in episodes), strict=True
            )
        ]
        self._allowance = max(0, self._allowance - len(lines))
        self._append(EPISODES, lines)

    def sync(self) -> dict[str, int]:
        """Make what has been logged safe, and return each log's size."""
        sizes = {}
        for name in NAMES:
            file = self._disk / name
            with file.explained("write", RunError), Path(file.path).open("ab") as log:
                os.fsync(log.fileno())
                sizes[name] = log.tell()
            if self._staging and self._sent.get(name) != sizes[name]:
                (self._folder / name).upload(Path(file.path))
        self._sent = sizes
        return sizes

    def close(self) -> None:
        if self._staging:
            self._staging.cleanup()

    def _append(self, name: str, lines: list[dict[str, Any]]) -> None:
        data = msgspec.json.Encoder().encode_lines(
            [line | {"format": LOG_FORMAT} for line in lines]
        )
        file = self._disk / name
        with file.explained("write", RunError), Path(file.path).open("ab") as log:
            log.write(data)
