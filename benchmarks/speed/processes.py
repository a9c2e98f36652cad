"""Runs a command in a fresh process and turns its failure into one line."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]

# The first two pin OpenBLAS to kernels for another CPU, which would handicap the peers that use
# it. The third would have a clone's source compiled at every start.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


class CommandError(Exception):
    """A command failed; the message is the last line of its error."""


class CommandTimeoutError(CommandError):
    """A command took too long."""


def run_command(
    command: Sequence[str],
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """Run a command in the repository's root and return its standard output."""
    inherited = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    try:
        finished = subprocess.run(
            command,
            cwd=REPOSITORY,
            env=inherited | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise CommandTimeoutError(f"no result after {error.timeout:.0f} s") from error
    except OSError as error:
        raise CommandError(str(error)) from error
    if finished.returncode < 0:
        raise CommandError(f"killed by signal {-finished.returncode}")
    if finished.returncode > 0:
        lines = finished.stderr.strip().splitlines()
        raise CommandError(lines[-1] if lines else f"exit status {finished.returncode}")
    return finished.stdout
