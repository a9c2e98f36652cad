"""Describes the hardware that the figures were measured on."""

import os
import platform
import re
from pathlib import Path


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return os.process_cpu_count() or 1


def describe_machine() -> str:
    """Return the CPU, its core count and the operating system in one line."""
    return f"{_cpu_name()}, {usable_cores()} cores, {platform.system()} {platform.machine()}"


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (match := re.search(r"model name\s*: (.+)", cpuinfo.read_text())):
        return match[1]
    return platform.processor() or "unknown CPU"
