"""What this process may use of the machine."""

import hashlib
import os
import platform
from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def usable_memory() -> int:
    """Bytes that can be had without swapping, and without passing a container's limit."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    available = psutil.virtual_memory().available
    return available if limit == "max" else min(available, int(limit))


def processor() -> str:
    """A name for the type of CPU, which changes with the instructions that it has."""
    features = platform.machine()
    try:
        with Path("/proc/cpuinfo").open() as lines:
            features += next((x for x in lines if x.startswith(("flags", "Features"))), "")
    except OSError:
        features += platform.processor()
    return hashlib.sha256(features.encode()).hexdigest()[:12]
