"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import math
import sys
import time
from contextlib import suppress
from datetime import timedelta
from types import TracebackType
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LINE_EVERY_SECONDS = 10


class _Forgiving:
    """A stream whose reader may go: a terminal that hangs up must not keep a run from saving."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)
            self._stream.flush()

    def flush(self) -> None:
        """`write` has."""


class Display:
    def __init__(self, total_steps: int | None, time_limit: float | None, quiet: bool) -> None:
        self._total, self._quiet = total_steps, quiet
        self._deadline = time.monotonic() + (time_limit or math.inf)
        stream: Any = _Forgiving(sys.stderr)
        self._console = Console(file=stream, force_jupyter=False, markup=False, highlight=False)
        live = not quiet and sys.stderr.isatty() and not self._console.is_dumb_terminal
        self._bar = Progress(
            BarColumn(bar_width=None),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not live,
        )
        self._task = self._bar.add_task("starting", total=total_steps)
        self._printed_at, self._printed_tenths = time.monotonic(), 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, message: str) -> None:
        if not self._quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        """Shown even when quiet."""
        self._console.print(message, soft_wrap=True, emoji=False)

    def farewell(self, reason: str, status: dict[str, Any]) -> None:
        self.say(
            f"{reason} after {status['steps']:,} steps and {status['seconds']:.1f} s; "
            f"recent mean return {_score(status)}"
        )

    def show(self, status: dict[str, Any]) -> None:
        line, tenths = self._line(status), 10 * status["steps"] // (self._total or math.inf)
        if not self._bar.disable:
            self._bar.update(self._task, completed=status["steps"], description=line, refresh=True)
        elif (
            tenths > self._printed_tenths
            or time.monotonic() > self._printed_at + _LINE_EVERY_SECONDS
        ):
            self._printed_at, self._printed_tenths = time.monotonic(), tenths
            self.say(line)

    def _line(self, status: dict[str, Any]) -> str:
        speed, score = status["steps_per_second"], _score(status)
        if self._total is None:
            return f"{status['steps']:,} steps  {speed:,.0f}/s  return {score}"
        left = (self._total - status["steps"]) / max(speed, 1e-3)
        left = min(left, self._deadline - time.monotonic())
        remaining = timedelta(seconds=round(min(max(left, 0), 1e9))) if speed else "?"
        return (
            f"{status['steps']:,}/{self._total:,} steps  {speed:,.0f}/s  {remaining} left  "
            f"return {score}"
        )


def _score(status: dict[str, Any]) -> str:
    crashes = f"  crashes {status['crashes']:,}" if status.get("crashes") else ""
    return format_return(status["return_mean"]) + crashes


def format_return(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"
