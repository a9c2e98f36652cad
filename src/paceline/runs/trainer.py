"""One training run, from its settled configuration to its saved policy."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from paceline.agents import registry
from paceline.core.errors import RunError
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.loops.loop import Chunk, Limits, Loop
from paceline.loops.pacing import Pacer
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin
from paceline.runs.config import ENDLESS, Config
from paceline.runs.display import Display, format_return
from paceline.runs.folder import Destination
from paceline.runs.monitor import Monitor

Callback: TypeAlias = Callable[[dict[str, Any]], Any]
Ending: TypeAlias = Literal[
    "steps", "episodes", "stop_at", "time_limit", "callback", "signal", "simulators"
]

_REPORTS = 100
_MOST_SECONDS_BETWEEN_REPORTS = 10
_SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True)
class Run:
    """A run that has ended."""

    policy: Policy
    path: Path | None  # None if nothing was saved
    steps: int
    episodes: int
    updates: int
    seconds: float
    compile_seconds: float
    steps_per_second: float  # once compiled
    return_mean: float | None  # of the last 100 training episodes
    stopped_by: Ending
    signal: int | None


class Trainer:
    """Advances the loop, and between its chunks reports, saves and decides when to stop."""

    def __init__(
        self,
        config: Config,
        loop: Loop,
        destination: Destination,
        display: Display,
        callback: Callback | None,
        started: float,
    ) -> None:
        folder = destination.claim(config.source.name, config.algorithm, config.as_toml())
        if folder:
            display.say(f"Run folder: {folder.path}")
        self._config, self._settings, self._loop = config, config.run, loop
        self._monitor, self._folder, self._display = Monitor(loop, started), folder, display
        self._last_step = ENDLESS if config.is_open_ended else config.run.steps
        self._callback, self._pacer = callback, Pacer()
        self._report_every = config.run.report_every or -(-config.run.steps // _REPORTS)
        self._next_report, self._saved_at = self._report_every, time.monotonic()

    def train(self) -> Run:
        try:
            while (ending := self._advance()) is None:
                if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                    self._save()
        except BaseException:
            self._salvage()
            raise
        status, policy = self._monitor.status(), self._save()
        self._display.say(_farewell(ending, status))
        return Run(
            policy,
            self._folder.path if self._folder else None,
            compile_seconds=self._loop.compile_seconds,
            stopped_by=ending,
            signal=self._loop.stop.signal,
            **status,
        )

    def _advance(self) -> Ending | None:
        loop, monitor, started = self._loop, self._monitor, time.perf_counter()
        chunk = loop.advance(self._limits())
        self._pacer.learn(chunk.rows, chunk.updates, time.perf_counter() - started)
        monitor.add(chunk)
        if self._folder:
            self._folder.log_episodes(chunk.episodes)
        loop.raise_failure()
        _raise_if_diverged(chunk, loop.steps)

        ending = self._ending(chunk)
        due = chunk.at_update and loop.steps >= self._next_report
        if due:
            self._next_report = (loop.steps // self._report_every + 1) * self._report_every
        overdue = monitor.seconds_since_report > _MOST_SECONDS_BETWEEN_REPORTS
        if due or ((ending or overdue) and loop.all_steps > monitor.reported_steps):
            metrics = monitor.report()
            if self._folder:
                self._folder.log_metrics(metrics)
            answer = self._callback(metrics) if self._callback else None
            if isinstance(answer, bool | np.bool_) and not answer:
                ending = ending or "callback"
        self._display.show(monitor.status())
        return ending

    def _limits(self) -> Limits:
        settings, loop = self._settings, self._loop
        steps = min(self._last_step, self._next_report) - loop.steps
        limits = Limits(self._pacer.rows, self._pacer.updates, steps)
        if settings.episodes is not None:
            limits = limits._replace(episodes=settings.episodes - loop.episodes)
        if settings.stop_at is not None:
            limits = limits._replace(recent_return=settings.stop_at)
        return limits

    def _ending(self, chunk: Chunk) -> Ending | None:
        settings, loop = self._settings, self._loop
        met: dict[Ending, bool] = {
            "signal": loop.stop.requested,
            "stop_at": chunk.solved,
            "steps": chunk.at_update and loop.steps >= self._last_step,
            "episodes": chunk.at_update and loop.episodes >= (settings.episodes or math.inf),
            "time_limit": self._monitor.seconds >= (settings.time_limit or math.inf),
            "simulators": loop.is_exhausted,
        }
        return next((ending for ending in met if met[ending]), None)

    def _save(self) -> Policy:
        loop = self._loop
        origin = _origin(self._config, loop.steps)
        assert loop.learned is not None
        policy = Policy(loop.learner, loop.learned, loop.clock, origin)
        if self._folder:
            self._folder.save_policy(policy)
        self._saved_at = time.monotonic()
        return policy

    def _salvage(self) -> None:
        """Keep what a failed run learned. Nothing that went wrong has reached its weights."""
        if self._folder and not self._loop.updates:
            self._folder.discard()
        elif self._folder and self._loop.learned is not None:
            self._save()
            self._display.say(f"The policy so far is saved in {self._folder.path}")


def announce(config: Config, spec: Spec, display: Display) -> None:
    counts = {name: getattr(config.run, name) for name in ("envs", "workers", "threads")}
    shown = ", ".join(f"{name}: {count}" for name, count in counts.items() if count is not None)
    display.say(
        f"Training {type(config.agent).__name__} on {config.source.name} "
        f"(preset: {config.preset or 'none'}; {shown})"
    )
    if spec.mask_source:
        display.say(f"Masking actions by {masks.PLACES[spec.mask_source]}")


def _origin(config: Config, steps: int) -> Origin:
    return Origin(
        algorithm=config.algorithm,
        custom_algorithm=registry.builtin_name(type(config.agent)) is None,
        encoder=config.encoder,
        env=config.source.name,
        env_is_id=config.source.is_id,
        env_args=config.plain_env_args,
        max_episode_steps=config.run.max_episode_steps,
        envs=config.run.envs,
        steps=steps,
    )


def _raise_if_diverged(chunk: Chunk, steps: int) -> None:
    for name, total in chunk.metric_sums.items():
        if not math.isfinite(total):
            raise RunError(
                f"Learning diverged at step {steps:,}: {name} is {total}. "
                "Try a lower learning_rate, with normalize and scale_rewards on."
            )


def _farewell(ending: Ending, status: dict[str, Any]) -> str:
    reasons: dict[Ending, str] = {
        "steps": "Finished",
        "episodes": "Played all episodes",
        "stop_at": "Reached the return",
        "time_limit": "Ran out of time",
        "callback": "Stopped by the callback",
        "signal": "Interrupted",
        "simulators": "The simulators finished",
    }
    return (
        f"{reasons[ending]} after {status['steps']:,} steps and {status['seconds']:.1f} s; "
        f"recent mean return {format_return(status['return_mean'])}"
    )
