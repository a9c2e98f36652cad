"""Writing a run to its folder as it goes: its logs, its policies and its checkpoints."""

import time

from paceline.agents import registry
from paceline.core.errors import not_finite
from paceline.core.stopwatch import Stopwatch
from paceline.loops.loop import Loop
from paceline.maths.trees import first_not_finite
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin, describe
from paceline.runs import resuming
from paceline.runs.checkpoints import FORMAT, Header
from paceline.runs.config import Config
from paceline.runs.folder import RunFolder
from paceline.runs.job import Job
from paceline.runs.logs import Logs
from paceline.runs.monitor import Monitor
from paceline.storage import names

PROGRESS = "progress"  # the record that holds it
_SECONDS_BETWEEN_POLICIES = 60


class Recorder:
    def __init__(self, job: Job, folder: RunFolder, loop: Loop, monitor: Monitor) -> None:
        """A new run has a checkpoint before all else, so a run without one has lost it."""
        self.folder, self._config, self._loop, self._monitor = folder, job.config, loop, monitor
        self._saved_at = self._checkpointed_at = time.monotonic()
        self._checkpointed = self._position()
        self.saving = Stopwatch()
        folder.tidy(is_new=job.checkpoint is None)
        if job.checkpoint is None:
            with self.saving:
                self._write_checkpoint(current_policy(job.config, loop), {})
        for location in job.checkpoint.damaged if job.checkpoint else ():
            folder.checkpoints.set_aside(location)
        sizes = job.checkpoint.header.logs if job.checkpoint else {}
        self.logs = Logs(folder.location, sizes, min(loop.steps, monitor.progress.reported_steps))

    def write_config(self) -> None:
        (self.folder.location / names.CONFIG).write(self._config.as_toml().encode())

    def save_if_due(self) -> None:
        now = time.monotonic()
        if now - self._checkpointed_at > self._config.run.checkpoint_interval:
            self.checkpoint()
        elif now - self._saved_at > _SECONDS_BETWEEN_POLICIES:
            self.save_policy()

    def checkpoint(self) -> None:
        with self.saving:
            policy, checkpoints = current_policy(self._config, self._loop), self.folder.checkpoints
            if self._position() != self._checkpointed:
                self.folder.lock.confirm()
                self._write_checkpoint(policy, self.logs.sync())
                policy.save(checkpoints.policy_at(self._loop.steps))
                checkpoints.prune(self._config.run.keep_checkpoints)
        self.save_policy(policy)
        self._checkpointed_at, self._checkpointed = time.monotonic(), self._position()

    def save_policy(self, policy: Policy | None = None) -> None:
        with self.saving:
            self.folder.lock.confirm()
            policy = policy or current_policy(self._config, self._loop)
            policy.save(self.folder.location / names.LATEST)
            self.logs.sync(with_episodes=False)  # those can be long, and are sent whole
        self._saved_at = time.monotonic()

    def keep_policy(self, milestone: int) -> None:
        location = self.folder.location / names.POLICIES / f"{milestone}{names.POLICY_SUFFIX}"
        with self.saving:
            current_policy(self._config, self._loop).save(location)

    def _position(self) -> tuple[int, ...]:
        loop = self._loop
        return loop.all_steps, loop.updates, loop.crashes.total, self._monitor.progress.at_update

    def _write_checkpoint(self, policy: Policy, log_sizes: dict[str, int]) -> None:
        if name := first_not_finite(self._loop.learned):
            raise not_finite(name)
        config, description = self._config, describe(policy.learner, policy.clock, policy.origin)
        header = Header(FORMAT, config.as_data(), description, resuming.machine(config), log_sizes)
        with self.folder.checkpoints.writing(self._loop.steps, header) as archive:
            archive.record(PROGRESS, self._monitor.progress)
            self._loop.save(archive)


def current_policy(config: Config, loop: Loop) -> Policy:
    state = loop.learned
    assert state is not None
    if name := first_not_finite(state.for_acting()):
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
