"""Writing a run to its folder as it goes: its logs, its policies and its checkpoints."""

import time
from typing import Any

from paceline.agents import registry
from paceline.core.errors import DivergedError, RunError, not_finite
from paceline.core.stopwatch import Stopwatch
from paceline.loops.loop import Loop
from paceline.loops.tally import Episodes
from paceline.maths.trees import first_not_finite
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin, describe, encode
from paceline.runs import resuming
from paceline.runs.best import Best
from paceline.runs.checkpoints import FORMAT, Header
from paceline.runs.config import Config
from paceline.runs.display import Display
from paceline.runs.folder import RunFolder
from paceline.runs.job import Job
from paceline.runs.logs import Logs
from paceline.runs.monitor import PROGRESS, Monitor
from paceline.storage import names

_SECONDS_BETWEEN_POLICIES = 60
_EXAMINATIONS = 25


class Recorder:
    """What a trainer tells of its run. This one keeps none of it, as for `save=False`."""

    def __init__(self, config: Config, loop: Loop, monitor: Monitor) -> None:
        self._config, self._loop, self._monitor = config, loop, monitor

    def add_episodes(self, episodes: Episodes) -> None: ...

    def report(self) -> dict[str, Any]:
        return self._monitor.report(evaluation_seconds=0.0, saving_seconds=0.0)

    def keep_up(self, goes_on: bool) -> None:
        """After each chunk, do what has become due."""

    def checkpoint(self) -> Policy:
        return self._policy()

    def finish(self, policy: Policy, is_hurried: bool) -> None: ...

    def salvage(self, failure: BaseException) -> None:
        """Keep what a failed run learned."""

    def close(self) -> None: ...

    def _policy(self, checks_whole_state: bool = False) -> Policy:
        """Raises rather than hand on a NaN. An optimiser may hold one before the weights do."""
        config, loop, state = self._config, self._loop, self._loop.learned
        assert state is not None
        if name := first_not_finite(state if checks_whole_state else state.for_acting()):
            raise not_finite(name)
        origin = Origin(
            algorithm=config.algorithm,
            custom_algorithm=registry.builtin_name(type(config.agent)) is None,
            encoder=config.encoder,
            env=config.source.name,
            env_is_id=config.source.is_id,
            env_args=config.plain_env_args,
            max_episode_steps=config.run.max_episode_steps,
            envs=config.run.envs,
            steps=loop.steps,
            wrappers=loop.learner.spec.wrappers,
            physics=config.run.physics,
            crash_reward=config.run.crash_reward,
        )
        return Policy(loop.learner, state, loop.clock, origin)


class FolderRecorder(Recorder):
    def __init__(
        self,
        job: Job,
        folder: RunFolder,
        loop: Loop,
        monitor: Monitor,
        best: Best,
        display: Display,
    ) -> None:
        """A new run has a checkpoint before all else, so a run without one has lost it."""
        super().__init__(job.config, loop, monitor)
        self._folder, self._best, self._display = folder, best, display
        self._saved_at = self._checkpointed_at = time.monotonic()
        self._checkpointed, self._next_examination = self._position(), 0
        self._saving = Stopwatch()
        if job.checkpoint is None:
            with self._saving:
                self._write_checkpoint(self._policy(checks_whole_state=True), {})
        for location in job.checkpoint.damaged if job.checkpoint else ():
            folder.checkpoints.set_aside(location)
        sizes = job.checkpoint.header.logs if job.checkpoint else {}
        self._logs = Logs(folder.location, sizes, min(loop.steps, monitor.progress.reported_steps))

    def add_episodes(self, episodes: Episodes) -> None:
        self._logs.add_episodes(episodes)

    def report(self) -> dict[str, Any]:
        timings = {"evaluation_seconds": self._best.seconds, "saving_seconds": self._saving.seconds}
        metrics = self._monitor.report(**timings) | self._best.take_news()
        self._logs.add_metrics(metrics)
        return metrics

    def keep_up(self, goes_on: bool) -> None:
        settings, monitor = self._config.run, self._monitor
        if milestone := monitor.passed(settings.policy_every):
            file = self._folder.location / names.POLICIES / f"{milestone}{names.POLICY_SUFFIX}"
            with self._saving:
                self._policy().save(file)
        if not goes_on:
            return
        self._examine()
        is_overdue = time.monotonic() - self._checkpointed_at > settings.checkpoint_interval
        if is_overdue or monitor.passed(settings.checkpoint_every):
            self.checkpoint()
        elif time.monotonic() - self._saved_at > _SECONDS_BETWEEN_POLICIES:
            with self._saving:
                self._save_latest(_encoded(self._policy()))

    def checkpoint(self) -> Policy:
        with self._saving:
            policy, checkpoints = self._policy(checks_whole_state=True), self._folder.checkpoints
            encoded = _encoded(policy)
            if self._position() != self._checkpointed:
                self._folder.lock.confirm()
                self._write_checkpoint(policy, self._logs.sync())
                checkpoints.policy_at(self._loop.steps).write(encoded)
                checkpoints.prune(self._config.run.keep_checkpoints)
            self._save_latest(encoded)
        self._checkpointed_at, self._checkpointed = time.monotonic(), self._position()
        return policy

    def finish(self, policy: Policy, is_hurried: bool) -> None:
        self._logs.sync()
        self._best.finish(policy, self._monitor.recent_return, is_hurried)
        self._display.say(self._best.verdict)

    def salvage(self, failure: BaseException) -> None:
        """The failure is the news, even if this fails too."""
        if self._loop.learned is None:
            return
        has_begun = self._loop.updates or self._monitor.progress.reported_steps
        try:
            self._save_latest(_encoded(self._policy()))  # first, as it is likeliest to succeed
            if has_begun and not isinstance(failure, DivergedError):  # priorities may be NaN
                self.checkpoint()
            self._display.say(f"The run so far is saved in {self._folder.location}")
        except RunError as error:
            self._display.warn(f"The last checkpoint stands, as no other could be saved. {error}")

    def close(self) -> None:
        self._best.close()
        self._logs.close()

    def _examine(self) -> None:
        steps, recent_return = self._loop.steps, self._monitor.recent_return
        if steps >= self._next_examination and self._best.offer(self._policy, recent_return):
            self._next_examination = steps + self._config.run.steps // _EXAMINATIONS
        self._best.work()

    def _save_latest(self, encoded: bytes) -> None:
        self._folder.lock.confirm()
        (self._folder.location / names.LATEST).write(encoded)
        self._logs.sync(with_episodes=False)  # those can be long, and are sent whole
        self._saved_at = time.monotonic()

    def _position(self) -> tuple[int, ...]:
        loop = self._loop
        return loop.all_steps, loop.updates, loop.crashes.total, self._monitor.progress.at_update

    def _write_checkpoint(self, policy: Policy, log_sizes: dict[str, int]) -> None:
        config, description = self._config, describe(policy.learner, policy.clock, policy.origin)
        header = Header(FORMAT, config.as_data(), description, resuming.machine(config), log_sizes)
        with self._folder.checkpoints.writing(self._loop.steps, header) as archive:
            archive.record(PROGRESS, self._monitor.progress)
            self._loop.save(archive)


def _encoded(policy: Policy) -> bytes:
    return encode(policy.learner, policy.state, policy.clock, policy.origin)
