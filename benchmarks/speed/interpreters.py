"""Finds the Python interpreters of this machine."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from .processes import CommandError, run_command

Version = tuple[int, ...]

MINOR_VERSIONS = range(11, 20)


def python_version(python: str) -> Version:
    """Ask an interpreter for its major, minor and micro version."""
    output = run_command([python, "-c", "import sys; print(*sys.version_info[:3])"])
    return tuple(int(part) for part in output.split())


def find_interpreters() -> dict[Version, str]:
    """Return a working interpreter for each minor version, newest first."""
    found: dict[Version, str] = {}
    for python in _candidates():
        # A pyenv shim is on PATH even when its version is not selected, and then fails.
        with suppress(CommandError):
            found.setdefault(python_version(python)[:2], python)
    return dict(sorted(found.items(), reverse=True))


def _candidates() -> list[str]:
    names = [f"python3.{minor}" for minor in MINOR_VERSIONS]
    candidates = [sys.executable, *filter(None, map(shutil.which, names))]
    with suppress(CommandError):
        versions = Path(run_command(["pyenv", "root"]).strip(), "versions")
        candidates += [str(path) for name in names for path in versions.glob(f"3.*/bin/{name}")]
    return candidates
