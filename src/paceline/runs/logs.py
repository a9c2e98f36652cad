"""The files of a run that only grow: its metrics, also for TensorBoard, and its episodes."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import msgspec

from paceline.core.errors import RunError
from paceline.loops.tally import Episodes
from paceline.runs import events
from paceline.storage.location import Location
from paceline.storage.names import EPISODES, LOG_FORMAT, METRICS, TENSORBOARD

NAMES = (METRICS, EPISODES)
_EVENTS = "events.out.tfevents."

# The episode log is complete until it has used up this many lines, which come back at this rate.
_BURST_LINES = 100_000
_LINES_PER_SECOND = 1_000


class Logs:
    """A remote store cannot append, so its logs grow on the disk and `sync` sends them."""

    def __init__(self, folder: Location, sizes: dict[str, int], reported_steps: int = 0) -> None:
        """Cuts each log back to its size, and so to the checkpoint that gave it.

        No report that is kept may be later than `reported_steps`.
        """
        self._folder = folder
        self._staging = TemporaryDirectory(prefix="paceline-") if folder.system else None
        self._disk = Location.of(self._staging.name) if self._staging else folder
        self._sent: dict[str, int] = {}
        numbers = _event_numbers(folder)
        # A TensorBoard that is running cannot go on in a file that was cut back, or past one that
        # was removed. So each invocation has a file of its own, and the others are at most emptied.
        self._names = [*NAMES, *map(_event_file, numbers)]
        self._events = _event_file(max(numbers, default=0) + 1)
        self._first_new_step = reported_steps + 1
        for name in self._names:
            size = sizes.get(name, 0)
            if self._staging and size and (folder / name).is_file():
                (folder / name).download(self._path(name))
            with self._opened(name) as log:
                log.truncate(min(size, log.tell()))
        self._allowance, self._counted_at = float(_BURST_LINES), time.monotonic()

    def add_metrics(self, metrics: dict[str, Any]) -> None:
        self._append(METRICS, [metrics])
        with self._opened(self._events) as log:
            if self._events not in self._names:
                self._names.append(self._events)
                log.write(events.opening(self._first_new_step))
            log.write(events.report(metrics))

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

    def sync(self, with_episodes: bool = True) -> dict[str, int]:
        """Make what has been logged safe, and return each log's size."""
        sizes = {}
        for name in self._names:
            if name == EPISODES and not with_episodes:
                continue
            with self._opened(name) as log:
                sizes[name] = log.tell()
                if self._sent.get(name) == sizes[name]:
                    continue
                os.fsync(log.fileno())
            if self._staging:
                (self._folder / name).upload(self._path(name))
        self._sent |= sizes
        return sizes

    def close(self) -> None:
        if self._staging:
            self._staging.cleanup()

    def _append(self, name: str, lines: list[dict[str, Any]]) -> None:
        data = msgspec.json.Encoder().encode_lines(
            [line | {"format": LOG_FORMAT} for line in lines]
        )
        with self._opened(name) as log:
            log.write(data)

    @contextmanager
    def _opened(self, name: str) -> Iterator[BinaryIO]:
        with (self._disk / name).explained("write", RunError), self._path(name).open("ab") as log:
            yield log

    def _path(self, name: str) -> Path:
        if name not in NAMES:  # each time, since people clear this folder to tidy their charts
            Path(self._disk.path, TENSORBOARD).mkdir(exist_ok=True)
        return Path(self._disk.path, name)


def _event_file(number: int) -> str:
    """TensorBoard reads files in the order of their names."""
    return f"{TENSORBOARD}/{_EVENTS}{number:06}"


def _event_numbers(folder: Location) -> list[int]:
    pattern = re.compile(re.escape(_EVENTS) + "([0-9]{6})")
    found = map(pattern.fullmatch, (folder / TENSORBOARD).names())
    return sorted(int(match[1]) for match in found if match)
