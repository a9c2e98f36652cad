"""What a command leaves for other programs: its standard output and its exit status."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from paceline.core.errors import without_password
from paceline.core.stop import COMPILER_THREAD

FAILED, BAD_USAGE, OUT_OF_TIME, SIGNALLED = 1, 2, 3, 128

# With the values for a server that no client came to.
_SUMMARY = {
    "steps": 0,
    "episodes": 0,
    "updates": 0,
    "seconds": 0.0,
    "compile_seconds": 0.0,
    "steps_per_second": 0.0,
    "return_mean": None,
}


def summary(run: Any) -> dict[str, Any]:
    path = getattr(run, "path", None)
    facts = {name: getattr(run, name, none) for name, none in _SUMMARY.items()}
    return {"run": path and without_password(path)} | facts


def exit_as(run: Any) -> None:
    if run.signal is not None:
        raise typer.Exit(SIGNALLED + run.signal)
    if run.stopped_by == "time_limit":
        raise typer.Exit(OUT_OF_TIME)


def leave_compiler_behind(ending: SystemExit) -> None:
    """Python would wait for a compile that a signal has made useless."""
    is_compiling = any(thread.name.startswith(COMPILER_THREAD) for thread in threading.enumerate())
    if is_compiling and isinstance(ending.code, int) and ending.code > SIGNALLED:
        os._exit(ending.code)


@contextmanager
def json_lines(enabled: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that prints an object, if `enabled`.

    Whatever else is written to standard output from here on, by an environment's C library too,
    goes to standard error. That lasts until the process ends, when such libraries flush.
    """
    if not enabled:
        yield lambda values: None
        return
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)
        yield lambda values: print(json.dumps(values), file=results, flush=True)
