"""What this process may use of the machine."""

import hashlib
import math
import os
import platform
from pathlib import Path

import psutil

_CONTAINER = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """A container sees every core of its host, but is paused once it has used its quota."""
    cores = os.process_cpu_count() or 1
    quota, _, period = _container_limit("cpu").partition(" ")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def usable_memory() -> int:
    """Bytes that can be had without swapping, and without passing a container's limit."""
    limit = _container_limit("memory")
    available = psutil.virtual_memory().available
    if limit == "max":
        return available
    # Cached files count towards the limit too, but they give way.
    usage = dict(map(str.split, (_CONTAINER / "memory.stat").read_text().splitlines()))
    return min(available, int(limit) - int(usage["anon"]) - int(usage["shmem"]))


def processor() -> str:
    """A name for the type of CPU, which changes with the instructions that it has."""
    features = platform.machine()
    try:
        with Path("/proc/cpuinfo").open() as lines:
            features += next((x for x in lines if x.startswith(("flags", "Features"))), "")
    except OSError:
        features += platform.processor()
    return hashlib.sha256(features.encode()).hexdigest()[:12]


def _container_limit(resource: str) -> str:
    try:
        return (_CONTAINER / f"{resource}.max").read_text().strip()
    except OSError:
        return "max"
