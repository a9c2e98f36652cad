"""From a settled configuration to the loop that trains on its environment."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace

from paceline.core.errors import UsageError
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Stop
from paceline.envs.batch import HostBatch, JaxBatch
from paceline.envs.vector import Vector
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.loops.connect import connect
from paceline.loops.lockstep import Lockstep
from paceline.loops.loop import Loop
from paceline.runs.config import Config, RunSettings
from paceline.runs.display import Display
from paceline.runs.folder import Destination
from paceline.runs.trainer import Callback, Run, Trainer, announce
from paceline.streams.streaming import Plan, Streaming
from paceline.streams.vector_driver import VectorDriver


def run_training(
    config: Config, destination: Destination, quiet: bool, callback: Callback | None
) -> Run:
    started, settings, stop = time.perf_counter(), config.run, Stop()
    with ExitStack() as stack:
        request = settings.request(Stream.TRAINING_ENVS)
        batch: HostBatch | JaxBatch = stack.enter_context(closing(config.source.open(request)))
        if config.envs_were_chosen and batch.count != settings.envs:
            raise UsageError(
                f"envs is {settings.envs}, but this environment exists already, with a count of "
                f"{batch.count}. For more copies, pass a function that makes one."
            )
        learner = Learner(config.agent, batch.spec)
        threads = start_backend(config.agent, batch.spec, settings.threads)
        settings = replace(settings, envs=batch.count, workers=batch.workers, threads=threads)
        config = replace(config, run=settings)

        display = stack.enter_context(Display(settings.steps, settings.time_limit, quiet))
        announce(config, batch.spec, display)
        loop = _loop_for(learner, batch, settings, stop)
        stack.enter_context(stop.on_signals())
        return Trainer(config, loop, destination, display, callback, started).train()


def _loop_for(
    learner: Learner, batch: HostBatch | JaxBatch, settings: RunSettings, stop: Stop
) -> Loop:
    if isinstance(batch, Vector) and not batch.keeps_lockstep:
        seeds = derive_seeds(settings.seed, Stream.TRAINING_ENVS, batch.count)
        plan = Plan(settings.seed, settings.steps, batch.count)
        return Streaming(learner, VectorDriver(batch, seeds, stop), plan, stop)
    return Lockstep(learner, connect(batch, stop), settings.seed, settings.steps)
