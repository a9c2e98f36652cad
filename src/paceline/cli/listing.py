"""`paceline list`."""

import dataclasses
from typing import Any

import msgspec
from rich.console import Console
from rich.table import Table

from paceline.agents import presets, registry


def list_algorithms() -> None:
    table = _table("Algorithm", "Actions", "", "Presets")
    for name, entry in registry.ALGORITHMS.items():
        table.add_row(name, entry.actions, entry.summary, ", ".join(presets.of(name)))
    Console(markup=False).print(table)


def list_settings(algorithm: str) -> None:
    cls = registry.agent_class(algorithm)
    table = _table("Setting", "Default", "Meaning")
    table.add_row("steps", f"{cls.default_steps:_}", "environment steps in the run")
    table.add_row("envs", str(cls.default_envs), "copies of the environment")
    for field in dataclasses.fields(cls):
        default = "" if field.default is dataclasses.MISSING else msgspec.to_builtins(field.default)
        table.add_row(field.name, _as_typed(default), cls.meaning(field.name))
    console = Console(markup=False, highlight=False)
    console.print(table)
    console.print("\nPresets:", ", ".join(presets.of(algorithm.lower())) or "none")


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, no_wrap=position == 0, overflow="fold")
    return table


def _as_typed(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={part}" for key, part in value.items()) + "}"
    return str(list(value) if isinstance(value, tuple) else value).lower()
