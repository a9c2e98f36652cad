"""Bringing a new loop to where its run starts, and telling the user."""

from paceline.core import spaces
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.loops.loop import Loop
from paceline.runs import resuming
from paceline.runs.config import Config
from paceline.runs.display import Display
from paceline.runs.job import Job
from paceline.runs.monitor import PROGRESS, Progress


def announce(config: Config, spec: Spec, display: Display) -> None:
    counts = {
        name: getattr(config.run, name)
        for name in ("envs", "workers", "threads", "actors", "learners")
    }
    shown = ", ".join(f"{name}: {count}" for name, count in counts.items() if count is not None)
    display.say(f"Training {config.described(shown)}")
    if spec.mask_source:
        display.say(f"Masking actions by {masks.PLACES[spec.mask_source]}")
    for path in spec.unread:
        display.warn(f"{spaces.label('observation', path)} is left out: a network cannot read text")


def begin(job: Job, loop: Loop, display: Display) -> Progress:
    if job.parent is not None:
        assert loop.learned is not None
        loop.start_from(job.parent.taken_into(loop.learned, loop.learner.spec))
        display.say(f"Starting from {job.parent.location}, and from its settings")
    if job.checkpoint is None:
        return Progress()
    header, archive = job.checkpoint.header, job.checkpoint.archive
    resuming.refuse_other_spaces(loop.learner.spec, header)
    for location, problem in job.checkpoint.damaged.items():
        display.warn(
            f"{location} is damaged ({problem}). Falling back on the checkpoint before it."
        )
    lost = loop.restore(archive)
    display.say(f"Resuming from step {loop.steps:,}")
    for note in resuming.notes(job.config, header, lost, loop.is_repeatable):
        display.warn(note)
    return archive.record(PROGRESS, Progress)
