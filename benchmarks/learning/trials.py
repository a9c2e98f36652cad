"""The trials of `trials.toml`, and the running of one seed of one."""

import json
import shlex
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent


class Score(NamedTuple):
    mean: float
    control: float | None  # the same without the option
    steps: int
    training: float  # the mean of the last 100 training episodes


@dataclass(frozen=True)
class Trial:
    suite: str
    name: str
    algorithm: str
    env: str
    mark: float
    preset: str | None = None
    most_steps: int | None = None
    unit: float = 1.0
    env_args: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    option: dict[str, Any] = field(default_factory=dict)
    control_agent: str | None = None
    clients: int = 0

    def run(self, seed: int, episodes: int = 100, keep: Path | None = None) -> Score:
        """With `keep`, the run stays in that folder, as a member of the trial's group."""
        with tempfile.TemporaryDirectory() as folder:
            run, plain = Path(keep or folder, self.name, f"seed-{seed}"), Path(folder, "without")
            steps = self._train(self.settings | self.option, seed, run)
            control = None
            if self.control_agent:
                control = self._evaluate(run, _located(self.control_agent), seed, episodes)
            elif self.option:
                self._train(self.settings, seed, plain)
                control = self._evaluate(plain, None, seed, episodes)
            mean = self._evaluate(run, None, seed, episodes)
            last_report = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
        return Score(mean, control, steps, last_report["return_mean"] / self.unit)

    def _train(self, settings: dict[str, Any], seed: int, out: Path) -> int:
        steps = (self._serve if self.clients else self._train_directly)(settings, seed, out)
        asked = tomllib.loads((out / "config.toml").read_text())["steps"]
        if self.most_steps is not None and asked > self.most_steps:
            raise ValueError(f"{self.name} may take {self.most_steps:,} steps, not {asked:,}")
        return steps

    def _serve(self, settings: dict[str, Any], seed: int, out: Path) -> int:
        client = shlex.join([sys.executable, str(FOLDER / "client.py"), self.env, str(seed)])
        options = {"algo": self.algorithm, "preset": self.preset or self.env, "seed": seed}
        options |= {"port": 0, "launch": client, "copies": self.clients, "out": out, "threads": 1}
        command = [sys.executable, "-m", "paceline", "serve", "--json", "--quiet"]
        command += [f"--{name}={value}" for name, value in options.items()]
        command += [f"--set={name}={value}" for name, value in settings.items()]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        return json.loads(lines[-1])["steps"]

    def _train_directly(self, settings: dict[str, Any], seed: int, out: Path) -> int:
        import paceline as pl

        run = pl.train(
            _located(self.env),
            self.algorithm,
            preset=self.preset,
            settings=settings,
            env_args=self.env_args,
            seed=seed,
            workers=0,  # trials run side by side already
            threads=1,
            out=out,
            quiet=True,
        )
        if run.stopped_by == "signal":
            raise KeyboardInterrupt
        return run.steps

    def _evaluate(self, run: Path, agent: str | None, seed: int, episodes: int) -> float:
        import paceline as pl

        policy, env = pl.load(run, agent=agent), _located(self.env)
        played = pl.evaluate(policy, env, episodes=episodes, seed=seed, envs=20, workers=0)
        return played.mean / self.unit


def load_trials() -> list[Trial]:
    suites = tomllib.loads((FOLDER / "trials.toml").read_text())
    return [
        Trial(suite, name, **fields)
        for suite, trials in suites.items()
        for name, fields in trials.items()
    ]


def _located(reference: str) -> str:
    return str(FOLDER / reference) if ".py:" in reference else reference
