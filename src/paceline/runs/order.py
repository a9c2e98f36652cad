"""What a user has asked for, by the command line or from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from paceline.core.errors import UsageError
from paceline.runs.config import Config, RunSettings
from paceline.runs.resolving import TABLES, resolve


@dataclass(frozen=True)
class Order:
    flags: dict[str, Any]  # those that are settings, and were given
    changes: Mapping[str, Any]  # by `--set`
    config_file: str | Path | None = None
    out: str | Path | None = None
    resume: bool = False
    parent: str | Path | None = None  # by `--from`
    checkpoint: str | int | None = None  # of the parent
    save: bool = True

    def __post_init__(self) -> None:
        if self.resume and (self.out is None or not self.save):
            raise UsageError("--resume continues the run in --out, so it needs that folder.")
        if self.checkpoint is not None and self.parent is None:
            raise UsageError("--checkpoint picks the policy of --from. --resume takes the newest.")

    @classmethod
    def of(
        cls,
        *,
        settings: Mapping[str, Any] | None = None,
        config: str | Path | None = None,
        out: str | Path | None = None,
        resume: bool = False,
        from_: str | Path | None = None,
        checkpoint: str | int | None = None,
        save: bool = True,
        **flags: Any,
    ) -> Self:
        """From the keywords of a public function or a command. None stands for one left out."""
        flags |= {name: dict(flags.get(name) or {}) or None for name in TABLES}
        given = {name: value for name, value in flags.items() if value is not None}
        return cls(given, settings or {}, config, out, resume, from_, checkpoint, save)

    def resolved(
        self,
        kind: type[RunSettings] = RunSettings,
        inherited: dict[str, Any] | None = None,
        fine_tunes: bool = False,
    ) -> Config:
        return resolve(self.flags, self.changes, self.config_file, kind, inherited, fine_tunes)
