"""One training run, from its settled configuration to its saved policy."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from paceline.core.errors import DivergedError
from paceline.core.stop import Abandoned
from paceline.loops.loop import Chunk, Limits, Loop
from paceline.loops.pacing import Pacer
from paceline.runs.beginning import begin
from paceline.runs.best import Best
from paceline.runs.config import CLIENTS
from paceline.runs.display import Display
from paceline.runs.ending import CUT_SHORT, REASONS, Ending, Finish
from paceline.runs.examiner import Examiner
from paceline.runs.job import Job
from paceline.runs.monitor import Monitor
from paceline.runs.outcome import Run
from paceline.runs.recorder import FolderRecorder, Recorder
from paceline.storage import names

type Callback = Callable[[dict[str, Any]], Any]

_REPORTS = 100
_MOST_SECONDS_BETWEEN_REPORTS = 10


class Trainer:
    """Advances the loop, and between its chunks reports, saves and decides when to stop."""

    def __init__(
        self, job: Job, loop: Loop, display: Display, callback: Callback | None, started: float
    ) -> None:
        self._job, self._settings, self._loop = job, job.config.run, loop
        self._display, self._callback, self._pacer = display, callback, Pacer()
        self._monitor = Monitor(loop, started, begin(job, loop, display))
        self._finish = Finish(self._settings, loop.stop, started, job.config.is_open_ended)
        self._report_every = self._settings.report_every or -(-self._settings.steps // _REPORTS)

    def train(self, examiner: Examiner | None = None) -> Run:
        job, ending = self._job, self._ending()
        had_ended = ending is not None and job.checkpoint is not None
        if ending in ("stop_at", "episodes"):
            self._display.say(f"The run has met its {ending}. To go on: --set {ending}=none")
        with closing(self._open_recorder(examiner)) as recorder:
            if job.folder and not had_ended:
                (job.folder.location / names.CONFIG).write(job.config.as_toml().encode())
            try:
                while ending is None:
                    ending = self._advance(recorder)
            except Abandoned:  # while compiling
                ending = "signal"
            except BaseException as failure:
                recorder.salvage(failure)
                raise
            return self._conclude(recorder, ending, had_ended)

    def _open_recorder(self, examiner: Examiner | None) -> Recorder:
        job, folder, display = self._job, self._job.folder, self._display
        if folder is None:
            return Recorder(job.config, self._loop, self._monitor)
        display.say(f"Run folder: {folder.location}")
        folder.tidy(is_new=job.checkpoint is None)
        by_training = job.config.source is CLIENTS or self._settings.eval_episodes == 0
        file, started = folder.location / names.BEST, self._finish.started
        best = Best(file, examiner, started, display.warn, by_training)
        return FolderRecorder(job, folder, self._loop, self._monitor, best, display)

    def _advance(self, recorder: Recorder) -> Ending | None:
        loop, monitor = self._loop, self._monitor
        started = monitor.working_time()
        chunk = loop.advance(self._limits())
        seconds = monitor.working_time() - started
        self._pacer.learn(chunk.rows, chunk.updates, seconds)
        recorder.add_episodes(chunk.episodes)
        _raise_if_diverged(chunk, loop.steps)
        monitor.add(chunk, self._settings.stop_at)
        loop.raise_failure()
        monitor.settle()

        ending = self._ending()
        if self._is_report_due(ending) and not wants_more(self._callback, recorder.report()):
            ending = ending or "callback"
        self._display.show(monitor.status())
        recorder.keep_up(goes_on=ending is None)
        return ending

    def _is_report_due(self, ending: Ending | None) -> bool:
        monitor = self._monitor
        if monitor.passed(self._report_every):
            return True
        if ending is None:
            return monitor.has_news and monitor.seconds_since_report > _MOST_SECONDS_BETWEEN_REPORTS
        return monitor.has_news and ending not in CUT_SHORT

    def _limits(self) -> Limits:
        settings, loop, settled = self._settings, self._loop, self._monitor.progress.settled_steps
        periods = (self._report_every, settings.checkpoint_every, settings.policy_every)
        milestones = ((settled // every + 1) * every for every in periods if every)
        steps = min(self._finish.last_step, *milestones) - loop.steps
        limits = Limits(self._pacer.rows, self._pacer.updates, steps)
        if settings.episodes is not None:
            limits = limits._replace(episodes=settings.episodes - loop.episodes)
        if settings.stop_at is not None:
            limits = limits._replace(recent_return=settings.stop_at)
        return limits

    def _ending(self) -> Ending | None:
        """Counts end a run only at an update, so that it does not matter where the loop paused."""
        loop, progress = self._loop, self._monitor.progress
        steps, episodes = (loop.steps, loop.episodes) if progress.at_update else (0, 0)
        return self._finish.reached(steps, episodes, progress.solved_at, loop.is_exhausted)

    def _conclude(self, recorder: Recorder, ending: Ending, had_ended: bool) -> Run:
        status, folder = self._monitor.status(), self._job.folder
        policy = recorder.checkpoint()
        if self._monitor.has_news:  # after the checkpoint, since an unbroken run has no such report
            wants_more(self._callback, recorder.report())
        recorder.finish(policy, is_hurried=had_ended or ending in CUT_SHORT)
        self._display.farewell(REASONS[ending], status)
        return Run(
            policy,
            folder.location.for_users if folder else None,
            compile_seconds=self._loop.compile_seconds,
            stopped_by=ending,
            signal=self._loop.stop.signal,
            **status,
        )


def wants_more(callback: Callback | None, metrics: dict[str, Any]) -> bool:
    """Give a report to the callback. Only False stops a run; None and 0 do not."""
    answer = callback(metrics) if callback else None
    return not isinstance(answer, bool | np.bool_) or bool(answer)


def _raise_if_diverged(chunk: Chunk, steps: int) -> None:
    for name, total in chunk.metric_sums.items():
        if not math.isfinite(total):
            raise DivergedError(
                f"Learning diverged at step {steps:,}: {name} is {total}. "
                "Try a lower learning_rate, with normalize and scale_rewards on."
            )
