"""One training run, from its settled configuration to its saved policy."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from paceline.core.errors import DivergedError, RunError
from paceline.core.stop import Abandoned
from paceline.loops.loop import Chunk, Limits, Loop
from paceline.loops.pacing import Pacer
from paceline.runs.beginning import begin
from paceline.runs.best import Best
from paceline.runs.config import ENDLESS
from paceline.runs.display import Display
from paceline.runs.examiner import Examiner
from paceline.runs.job import Job
from paceline.runs.monitor import Monitor
from paceline.runs.outcome import REASONS, Ending, Run
from paceline.runs.recorder import Recorder, current_policy
from paceline.storage import names

Callback: TypeAlias = Callable[[dict[str, Any]], Any]

_REPORTS = 100
_MOST_SECONDS_BETWEEN_REPORTS = 10
_EXAMINATIONS = 25


class Trainer:
    """Advances the loop, and between its chunks reports, saves and decides when to stop."""

    def __init__(
        self, job: Job, loop: Loop, display: Display, callback: Callback | None, started: float
    ) -> None:
        self._job, self._settings, self._loop, self._started = job, job.config.run, loop, started
        self._display, self._callback, self._pacer = display, callback, Pacer()
        self._monitor = Monitor(loop, started, begin(job, loop, display))
        self._policy = partial(current_policy, job.config, loop)
        self._recorder: Recorder | None = None
        self._best: Best | None = None
        self._last_step = ENDLESS if job.config.is_open_ended else self._settings.steps
        self._report_every = self._settings.report_every or -(-self._settings.steps // _REPORTS)
        self._next_examination = 0

    def train(self, examiner: Examiner | None = None) -> Run:
        folder, loop, ending = self._job.folder, self._loop, self._ending()
        if ending in ("stop_at", "episodes"):
            self._display.say(f"The run has met its {ending}. To go on: --set {ending}=none")
        with ExitStack() as stack:
            if folder:
                self._display.say(f"Run folder: {folder.location}")
                self._recorder = Recorder(self._job, folder, loop, self._monitor)
                stack.enter_context(closing(self._recorder.logs))
                if ending is None or self._job.checkpoint is None:
                    self._recorder.write_config()
                best = folder.location / names.BEST
                self._best = Best(best, examiner, self._started, self._display.warn)
                stack.enter_context(closing(self._best))
            try:
                while ending is None:
                    ending = self._advance()
            except Abandoned:  # while compiling
                ending = "signal"
            except BaseException as error:
                self._salvage(has_diverged=isinstance(error, DivergedError))
                raise
            return self._finish(ending)

    def _advance(self) -> Ending | None:
        loop, monitor, recorder = self._loop, self._monitor, self._recorder
        started = time.perf_counter() - loop.compile_seconds
        chunk = loop.advance(self._limits())
        seconds = time.perf_counter() - loop.compile_seconds - started
        self._pacer.learn(chunk.rows, chunk.updates, seconds)
        if recorder:
            recorder.logs.add_episodes(chunk.episodes)
        _raise_if_diverged(chunk, loop.steps)
        monitor.add(chunk)
        progress, before = monitor.progress, monitor.progress.settled_steps
        progress.at_update = chunk.at_update
        progress.solved_at = self._settings.stop_at if chunk.solved else None
        loop.raise_failure()
        if chunk.at_update:
            progress.settled_steps = loop.steps

        def passed(every: int | None) -> int:
            """The multiple that the last update was the first to reach, or 0."""
            milestone = progress.settled_steps // every * every if every else 0
            return milestone if milestone > before else 0

        ending = self._ending()
        overdue = monitor.seconds_since_report > _MOST_SECONDS_BETWEEN_REPORTS and not ending
        is_over = ending not in (None, "signal", "time_limit")
        if passed(self._report_every) or ((is_over or overdue) and monitor.has_news):
            wants_more = self._report()
            ending = ending or (None if wants_more else "callback")
        self._display.show(monitor.status())
        if recorder and (milestone := passed(self._settings.policy_every)):
            recorder.keep_policy(milestone)
        if recorder and not ending:
            self._examine()
            if passed(self._settings.checkpoint_every):
                recorder.checkpoint()
            recorder.save_if_due()
        return ending

    def _report(self) -> bool:
        """Returns whether the callback wants the run to go on."""
        metrics = self._monitor.report(
            evaluation_seconds=self._best.seconds if self._best else 0.0,
            saving_seconds=self._recorder.saving.seconds if self._recorder else 0.0,
        )
        metrics |= self._best.take_news() if self._best else {}
        if self._recorder:
            self._recorder.logs.add_metrics(metrics)
        answer = self._callback(metrics) if self._callback else None
        return not isinstance(answer, bool | np.bool_) or bool(answer)

    def _examine(self) -> None:
        assert self._best is not None
        steps, recent_return = self._loop.steps, self._monitor.recent_return
        if steps >= self._next_examination and self._best.offer(self._policy, recent_return):
            self._next_examination = steps + self._settings.steps // _EXAMINATIONS
        self._best.work()

    def _limits(self) -> Limits:
        settings, loop, settled = self._settings, self._loop, self._monitor.progress.settled_steps
        periods = (self._report_every, settings.checkpoint_every, settings.policy_every)
        milestones = ((settled // every + 1) * every for every in periods if every)
        steps = min(self._last_step, *milestones) - loop.steps
        limits = Limits(self._pacer.rows, self._pacer.updates, steps)
        if settings.episodes is not None:
            limits = limits._replace(episodes=settings.episodes - loop.episodes)
        if settings.stop_at is not None:
            limits = limits._replace(recent_return=settings.stop_at)
        return limits

    def _ending(self) -> Ending | None:
        settings, loop, progress = self._settings, self._loop, self._monitor.progress
        goal, reached = settings.stop_at, progress.solved_at
        met: dict[Ending, bool] = {
            "signal": loop.stop.requested,
            "stop_at": goal is not None and reached is not None and reached >= goal,
            "steps": progress.at_update and loop.steps >= self._last_step,
            "episodes": progress.at_update and loop.episodes >= (settings.episodes or math.inf),
            "time_limit": self._monitor.seconds >= (settings.time_limit or math.inf),
            "simulators": loop.is_exhausted,
        }
        return next((ending for ending in met if met[ending]), None)

    def _finish(self, ending: Ending) -> Run:
        recorder, monitor, policy = self._recorder, self._monitor, self._policy()
        status = monitor.status()
        if recorder:
            recorder.checkpoint()
        if monitor.has_news:  # after the checkpoint, since an unbroken run has no such report
            self._report()
        if recorder and self._best:
            recorder.logs.sync()
            self._best.finish(policy, monitor.recent_return, ending in ("signal", "time_limit"))
            self._display.say(self._best.verdict)
        self._display.farewell(REASONS[ending], status)
        return Run(
            policy,
            recorder.folder.location.for_users if recorder else None,
            compile_seconds=self._loop.compile_seconds,
            stopped_by=ending,
            signal=self._loop.stop.signal,
            **status,
        )

    def _salvage(self, has_diverged: bool) -> None:
        """Keep what a failed run learned. The failure is the news, even if this fails too."""
        if self._recorder is None or self._loop.learned is None:
            return
        has_begun = self._loop.updates or self._monitor.progress.reported_steps
        try:
            self._recorder.save_policy()
            if has_begun and not has_diverged:  # replay may hold NaN priorities then
                self._recorder.checkpoint()
            self._display.say(f"The run so far is saved in {self._recorder.folder.location}")
        except RunError as error:
            self._display.warn(f"The last checkpoint stands, as no other could be saved. {error}")


def _raise_if_diverged(chunk: Chunk, steps: int) -> None:
    for name, total in chunk.metric_sums.items():
        if not math.isfinite(total):
            raise DivergedError(
                f"Learning diverged at step {steps:,}: {name} is {total}. "
                "Try a lower learning_rate, with normalize and scale_rewards on."
            )
