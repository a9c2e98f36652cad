"""From a user's order to the loop that trains on its environment."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from paceline.core.errors import UsageError
from paceline.core.seeds import Stream
from paceline.core.stop import Stop
from paceline.envs.batch import HostBatch, JaxBatch
from paceline.envs.crashes import Crashes
from paceline.envs.vector import Vector
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.loops.connect import connect
from paceline.loops.lockstep import Lockstep
from paceline.loops.loop import Loop
from paceline.runs.beginning import announce
from paceline.runs.config import Config, RunSettings
from paceline.runs.display import Display
from paceline.runs.examiner import Examiner, can_examine
from paceline.runs.job import prepared
from paceline.runs.order import Order
from paceline.runs.outcome import Run
from paceline.runs.scaling import Cluster
from paceline.runs.trainer import Callback, Trainer
from paceline.streams.streaming import Plan, Streaming
from paceline.streams.vector_driver import VectorDriver


def run_training(order: Order, quiet: bool, callback: Callback | None) -> Run:
    started, stop = time.perf_counter(), Stop()
    with stop.on_signals(), ExitStack() as stack:
        with stop.abandonable():
            job = stack.enter_context(prepared(order))
            settings = job.config.run
            display = stack.enter_context(Display(settings.steps, settings.time_limit, quiet))
            open_ = _open_on_cluster if settings.ray else _open_here
            config, loop, shares_process, get_ready = open_(job.config, stack, stop, display)
            trainer = Trainer(replace(job, config=config), loop, display, callback, started)
            get_ready()
        if can_examine(config, shares_process):
            return trainer.train(Examiner(config, stop, display.warn))
        return trainer.train()


class _Opened(NamedTuple):
    config: Config  # with what was left to be chosen
    loop: Loop
    shares_process: bool = False  # whether a user's environment runs in this one
    get_ready: Callable[[], None] = lambda: None


def _open_here(config: Config, stack: ExitStack, stop: Stop, display: Display) -> _Opened:
    settings = config.run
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
    announce(config, batch.spec, display)
    loop = _loop_for(learner, batch, settings, stop, settings.crashes(display.warn))
    is_users = isinstance(batch, HostBatch) and not config.source.plentiful
    return _Opened(config, loop, is_users and not batch.workers)


def _open_on_cluster(config: Config, stack: ExitStack, stop: Stop, display: Display) -> _Opened:
    cluster = Cluster(config, stack, stop, display.warn)
    spec = cluster.inspect()
    threads = start_backend(config.agent, spec, config.run.threads)
    config = replace(config, run=replace(config.run, threads=threads))
    announce(config, spec, display)
    loop = cluster.training_loop(spec)
    return _Opened(config, loop, get_ready=lambda: cluster.muster(loop))


def _loop_for(
    learner: Learner,
    batch: HostBatch | JaxBatch,
    settings: RunSettings,
    stop: Stop,
    crashes: Crashes,
) -> Loop:
    if isinstance(batch, Vector) and not batch.keeps_lockstep:
        driver = VectorDriver(batch, settings.seed, stop, crashes)
        plan = Plan(settings.seed, settings.steps, batch.count)
        loop = Streaming(learner, driver, plan, stop, crashes)
        driver.attach(loop.stream)
        return loop
    return Lockstep(learner, connect(batch, stop, crashes), settings.seed, settings.steps)
