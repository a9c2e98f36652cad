"""What the driver and a runner say to each other. Standard library only, as both import it."""

import json
import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from .stopwatch import Stopwatch

# Libraries print to standard output too, so the result is marked.
RESULT_PREFIX = "speed-result: "

# More than any run reaches: the stopwatch ends it.
STEP_LIMIT = 10**9

ENVIRONMENT_PACKAGES = ("numpy", "gymnasium", "mujoco", "ale-py")


@dataclass(frozen=True)
class Job:
    """One timed training run."""

    env: str
    algorithm: str
    envs: int
    settings: dict[str, Any]
    report_every: int
    seconds: float
    env_processes: bool

    def stopwatch(self) -> Stopwatch:
        """Return a stopwatch that leaves out this job's replay warm-up."""
        return Stopwatch(self.seconds, self.settings.get("warmup", 0))


def read_job() -> Job:
    """Return the job that the driver passed on the command line."""
    return Job(**json.loads(sys.argv[1]))


def print_result(stopwatch: Stopwatch, packages: Iterable[str], **other_versions: str) -> None:
    """Hand the measurement to the driver, with the versions that produced it."""
    if stopwatch.measured is None:
        raise RuntimeError("training ended before the measurement did")
    versions = {"Python": platform.python_version()}
    for package in (*packages, *ENVIRONMENT_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    result = stopwatch.measured._asdict() | {"versions": versions | other_versions}
    print(RESULT_PREFIX + json.dumps(result), flush=True)
