"""Which settings a study varies, and over what."""

import dataclasses
import json
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import msgspec
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from paceline.agents.agent import Agent
from paceline.core.errors import UsageError
from paceline.core.schedules import Linear
from paceline.core.settings import refuse_unknown


class _Range(msgspec.Struct, forbid_unknown_fields=True):
    low: float
    high: float
    log: bool = False


def search_table(agent: Agent, own: Mapping[str, Any], fixed: Iterable[str]) -> dict[str, Any]:
    """The algorithm's table with the user's on top. False marks a setting that is not varied."""
    text = resources.files("paceline.agents").joinpath("search_spaces.toml").read_text("utf-8")
    tables = tomllib.loads(text)
    table = tables.get(agent.family(), tables["other"])
    table |= msgspec.json.decode(msgspec.json.encode(own))
    return table | {name: False for name in fixed if name in table}


class Space:
    """A point is how Optuna holds a sample. It has choices as JSON, which may be lists."""

    def __init__(self, start: Agent, table: Mapping[str, Any]) -> None:
        refuse_unknown(table, [x for x in start.names() if x != "encoder"], type(start).__name__)
        self._start = start
        self.distributions = {
            name: self._distribution(name, entry)
            for name, entry in table.items()
            if entry is not False
        }
        if not self.distributions:
            raise UsageError("Every setting of the search space is held fixed.")

    def changes(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that a point stands for, as plain data."""
        values = {k: json.loads(v) if isinstance(v, str) else v for k, v in point.items()}
        return {name: self._shaped(name, value) for name, value in values.items()}

    def starting_point(self) -> dict[str, Any]:
        """Those of the start's settings that lie in the space."""
        point: dict[str, Any] = {}
        settings = self._start.as_data()
        for name, distribution in self.distributions.items():
            value = getattr(getattr(self._start, name), "start", settings[name])
            if isinstance(distribution, FloatDistribution | IntDistribution):
                if (
                    isinstance(value, int | float)
                    and distribution.low <= value <= distribution.high
                ):
                    point[name] = value
            elif json.dumps(value) in getattr(distribution, "choices", ()):
                point[name] = json.dumps(value)
        return point

    def _distribution(self, name: str, entry: Any) -> BaseDistribution:
        if isinstance(entry, list) and entry:
            self._refuse_invalid(name, entry)
            return CategoricalDistribution([json.dumps(choice) for choice in entry])
        try:
            low, high, log = msgspec.structs.astuple(msgspec.convert(entry, _Range))
        except msgspec.ValidationError:
            raise UsageError(
                f"search.{name} cannot be {json.dumps(entry)}: expected a list of choices, a range "
                "such as {low = 1e-4, high = 1e-2, log = true}, or false."
            ) from None
        if not low < high or (log and low <= 0):
            raise UsageError(f"search.{name} needs low below high, and above 0 if log is true.")
        tried = self._refuse_invalid(name, [entry["low"], entry["high"]])
        if isinstance(getattr(tried, name), int):
            return IntDistribution(int(low), int(high), log=log)
        return FloatDistribution(low, high, log=log)

    def _refuse_invalid(self, name: str, values: list[Any]) -> Agent:
        try:
            tried = [dataclasses.replace(self._start, **{name: value}) for value in values]
        except UsageError as error:
            raise UsageError(f"In the search space, {error}") from None
        return tried[-1]

    def _shaped(self, name: str, value: Any) -> Any:
        """A number for a setting that starts as a schedule scales that schedule."""
        schedule = getattr(self._start, name)
        if not (isinstance(schedule, Linear) and schedule.start and isinstance(value, int | float)):
            return value
        end = schedule.end * value / schedule.start
        return msgspec.to_builtins(msgspec.structs.replace(schedule, start=value, end=end))
