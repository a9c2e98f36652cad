"""Reads the table of workloads."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TABLE = Path(__file__).with_name("workloads.toml")


@dataclass(frozen=True)
class Workload:
    """One entry of workloads.toml, which explains the fields."""

    name: str
    env: str
    algorithm: str
    envs: int
    settings: dict[str, Any]
    report_every: int
    peers: list[str]
    floor: float | None = None
    goal: float | None = None
    baseline_env: str | None = None
    group: str | None = None
    on_gpu: bool = False


def load_workloads() -> list[Workload]:
    """Return every workload, in the table's order."""
    entries: dict[str, dict[str, Any]] = {}
    for name, entry in tomllib.loads(TABLE.read_text(encoding="utf-8")).items():
        inherited = entries[entry.pop("like")] if "like" in entry else {}
        # These are ratios to one particular peer, so they do not carry over.
        entries[name] = inherited | {"floor": None, "goal": None} | entry
    return [Workload(name, **entry) for name, entry in entries.items()]
