"""What a check found."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from paceline.core import spaces
from paceline.core.types import Spec
from paceline.envs import masks

_WIDTH = 100


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    kind: str  # a short name that programs can rely on
    cause: str
    cure: str
    traceback: str | None = None

    def __str__(self) -> str:
        text = f"{_filled(f'{self.severity}: ', self.cause)}\n{_filled('  Fix: ', self.cure)}"
        return text + "\n" + textwrap.indent(self.traceback, "  ") if self.traceback else text


@dataclass(repr=False)
class Report:
    """What is None or empty was not found out, because an error came first."""

    env: str
    findings: list[Finding] = field(default_factory=list)
    spec: Spec | None = None
    steps: int = 0
    episodes: int = 0
    step_seconds: float | None = None  # for one copy
    reset_seconds: float | None = None
    wrappers: tuple[str, ...] = ()  # that a deployment must reproduce, from the innermost out
    replayable: bool | None = None  # None unless it was claimed and could be tried
    algorithms: list[str] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)  # why each of the others does not fit

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def error(self, kind: str, cause: str, cure: str, traceback: str | None = None) -> None:
        self.findings.append(Finding("error", kind, cause, cure, traceback))

    def warn(self, kind: str, cause: str, cure: str) -> None:
        self.findings.append(Finding("warning", kind, cause, cure))

    def as_data(self) -> dict[str, Any]:
        spec = self.spec
        return {
            "ok": self.ok,
            "errors": [asdict(finding) for finding in self.errors],
            "warnings": [asdict(finding) for finding in self.warnings],
            "observation_space": spec and str(spec.observation_space),
            "action_space": spec and str(spec.action_space),
            "mask_source": spec and spec.mask_source,
            "episode_limit": int(spec.episode_limit) if spec and spec.episode_limit else None,
        } | {name: value for name, value in vars(self).items() if name not in ("findings", "spec")}

    def __repr__(self) -> str:
        facts = [_filled(f"  {name:<14}", text) for name, text in self._facts() if text]
        counts = _count(len(self.errors), "error"), _count(len(self.warnings), "warning")
        parts = ["\n".join([self.env, *facts]), *map(str, self.errors + self.warnings)]
        return "\n\n".join([*parts, ", ".join(counts)])

    def _facts(self) -> list[tuple[str, str | None]]:
        if (spec := self.spec) is None:
            return []
        step, reset = self.step_seconds, self.reset_seconds
        played = f"{_count(self.steps, 'random step')}, {_count(self.episodes, 'episode')}"
        wrappers = f"{', then '.join(self.wrappers)}. The policy does not hold these, so a "
        unread = ", ".join(spaces.label("observation", path) for path in spec.unread)
        reasons = enumerate(self.refusals.values())
        return [
            ("Observations", _brief(spec.observation_space)),
            ("Left out", f"{unread}, as a network cannot read text" if unread else None),
            ("Actions", _brief(spec.action_space)),
            ("Action mask", masks.PLACES[spec.mask_source] if spec.mask_source else None),
            ("Time limit", _count(spec.episode_limit, "step") if spec.episode_limit else None),
            ("Played", played),
            ("A step", f"{_time(step)}, or {1 / step:,.0f} steps a second" if step else None),
            ("A reset", _time(reset) if reset else None),
            ("Wrappers", wrappers + "deployment must reproduce them." if self.wrappers else None),
            ("Replayable", "yes, as it claims" if self.replayable else None),
            ("Algorithms", ", ".join(self.algorithms)),
            *(("" if index else "Do not fit", reason) for index, reason in reasons),
        ]


def _brief(space: Any) -> str:
    return textwrap.shorten(str(space), 3 * _WIDTH, placeholder=" ...")


def _filled(heading: str, text: str) -> str:
    hanging = " " * len(heading)
    return textwrap.fill(
        text, _WIDTH, initial_indent=heading, subsequent_indent=hanging, break_on_hyphens=False
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _time(seconds: float) -> str:
    units = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    unit = next((name for name, size in units.items() if seconds >= 0.9995 * size), "ns")
    return f"{seconds / units[unit]:.3g} {unit}"
