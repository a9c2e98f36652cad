"""The run folder: its config, its metrics, its episode log and its policy."""

import itertools
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from paceline.core.errors import RunError, UsageError
from paceline.loops.tally import Episodes
from paceline.policy.loading import FILE_NAME as POLICY
from paceline.policy.policy import Policy

FORMAT = 1
CONFIG, METRICS, EPISODES = "config.toml", "metrics.jsonl", "episodes.jsonl"
_FILES = (CONFIG, METRICS, EPISODES, POLICY)

# The episode log is complete until it has used up this many lines, which come back at this rate.
_BURST_LINES = 100_000
_LINES_PER_SECOND = 1_000


class Destination:
    """Where a run will be written. It is checked at once, and claimed when training begins."""

    def __init__(self, out: str | Path | None, save: bool = True) -> None:
        self._out, self._save = None if out is None else Path(out).expanduser(), save
        if save and self._out and (taken := [n for n in _FILES if (self._out / n).exists()]):
            raise UsageError(f"{self._out} already holds a run ({taken[0]}). Choose another --out.")
        if save:
            _check_writable(self._out or Path("runs"))

    def claim(self, env: str, algorithm: str, config: str) -> "RunFolder | None":
        return RunFolder(self._out, env, algorithm, config) if self._save else None


class RunFolder:
    def __init__(self, out: Path | None, env: str, algorithm: str, config: str) -> None:
        """Claims `out`, or without it a new folder under `runs`."""
        try:
            self.path = out or _new_folder(env, algorithm)
            self.path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs that start together only one gets the folder.
            with (self.path / CONFIG).open("x", encoding="utf-8") as file:
                file.write(config)
            for name in (METRICS, EPISODES):
                (self.path / name).touch()
        except OSError as error:
            raise UsageError(f"Cannot start a run in {error.filename}: {error.strerror}.") from None
        self._allowance, self._counted_at = float(_BURST_LINES), time.monotonic()

    def log_metrics(self, metrics: dict[str, Any]) -> None:
        self._append(METRICS, [metrics])

    def log_episodes(self, episodes: Episodes) -> None:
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

    def save_policy(self, policy: Policy) -> None:
        try:
            policy.save(self.path / POLICY)
        except OSError as error:
            raise RunError(f"Cannot write {self.path / POLICY}: {error.strerror}.") from None

    def discard(self) -> None:
        """Free the folder for another try, after a run that failed before it learned anything."""
        for name in _FILES:
            (self.path / name).unlink(missing_ok=True)
        if not any(self.path.iterdir()) and self.path.name:
            self.path.rmdir()

    def _append(self, name: str, lines: list[dict[str, Any]]) -> None:
        data = msgspec.json.Encoder().encode_lines([line | {"format": FORMAT} for line in lines])
        try:
            with (self.path / name).open("ab") as file:
                file.write(data)
        except OSError as error:
            raise RunError(f"Cannot write {self.path / name}: {error.strerror}.") from None


def _check_writable(folder: Path) -> None:
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"Cannot start a run in {folder}: {error.strerror}.") from None


def _new_folder(env: str, algorithm: str) -> Path:
    parts = (
        re.sub(r"[^\w.-]+", "-", name.rpartition(":")[2]).strip("-.") for name in (env, algorithm)
    )
    stem = "-".join([*parts, time.strftime("%Y%m%d-%H%M%S")])
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path
