"""A group of seeds that has ended."""

import pickle
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

import jax

from paceline.core import pickling
from paceline.core.errors import without_password
from paceline.core.statistics import bootstrap_interval, interquartile_mean
from paceline.learner.threads import start_backend
from paceline.policy.policy import Policy
from paceline.runs.outcome import Run


@dataclass(frozen=True)
class PackedRun:
    """A run on its way between processes. Only unpacking it needs a device."""

    facts: dict[str, Any]
    policy: bytes

    @classmethod
    def of(cls, run: Run) -> Self:
        facts = {field.name: getattr(run, field.name) for field in fields(run)}
        policy = facts.pop("policy")
        arrays = jax.device_get((policy.state, policy.clock))
        return cls(facts, pickling.dumps((policy.learner, *arrays, policy.origin)))

    def unpacked(self) -> Run:
        learner, *rest = pickle.loads(self.policy)
        start_backend(learner.agent, learner.spec)
        return Run(Policy(learner, *rest), **self.facts)


@dataclass(frozen=True, repr=False)
class Group:
    """A seed with neither a run nor an error had not started when the group was stopped."""

    path: Path | str | None
    seeds: list[int]
    errors: dict[int, str]  # of the seeds that failed, which no figure counts
    seconds: float  # of this invocation
    stopped_by: Literal["time_limit", "signal"] | None
    signal: int | None
    _packed: dict[int, PackedRun]

    def __repr__(self) -> str:
        return f"<group of {len(self.seeds)} seeds, {len(self.errors)} failed: IQM {self.iqm}>"

    @cached_property
    def runs(self) -> dict[int, Run]:
        return {seed: packed.unpacked() for seed, packed in self._packed.items()}

    @property
    def returns(self) -> dict[int, float]:
        """Each seed's mean over its last 100 training episodes, if it has finished any."""
        means = {seed: packed.facts["return_mean"] for seed, packed in self._packed.items()}
        return {seed: mean for seed, mean in means.items() if mean is not None}

    @property
    def iqm(self) -> float | None:
        return interquartile_mean(list(self.returns.values())) if self.returns else None

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95% bootstrap interval of `iqm`."""
        return bootstrap_interval(list(self.returns.values())) if self.returns else None

    def as_data(self) -> dict[str, Any]:
        """The keys of a single run's summary, with counts summed over the seeds, and more."""
        runs = [packed.facts for packed in self._packed.values()]
        summed = ("steps", "episodes", "updates", "compile_seconds")
        # Seeds take turns, so their speeds do not add up. This is one seed's.
        speeds = [run["steps_per_second"] for run in runs]
        return {
            "run": self.path and without_password(self.path),
            **{name: sum(run[name] for run in runs) for name in summed},
            "seconds": self.seconds,
            "steps_per_second": fmean(speeds or [0.0]),
            "return_mean": fmean(self.returns.values()) if self.returns else None,
            "iqm": self.iqm,
            "interval": self.interval,
            "failed": list(self.errors),
            "seeds": [self._row(seed) for seed in self.seeds],
        }

    def _row(self, seed: int) -> dict[str, Any]:
        facts = self._packed[seed].facts if seed in self._packed else {}
        shown = {name: facts.get(name) for name in ("steps", "return_mean", "stopped_by")}
        return {"seed": seed, **shown, "error": self.errors.get(seed)}
