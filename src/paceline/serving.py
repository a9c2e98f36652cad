"""`paceline serve`: training on the simulators that connect, or answering with a saved policy."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from paceline.core import seeds
from paceline.core.errors import UsageError
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs.crashes import Crashes
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.policy.policy import Policy
from paceline.runs.beginning import announce
from paceline.runs.config import ServeSettings
from paceline.runs.display import Display
from paceline.runs.job import Order, prepared
from paceline.runs.outcome import Ending, Run
from paceline.runs.scaling import Cluster
from paceline.runs.trainer import Trainer
from paceline.server import relaax_agent
from paceline.server.network import Network
from paceline.server.server import Server
from paceline.streams.actor import Actor
from paceline.streams.stream import Stream
from paceline.streams.streaming import PAUSE_EVERY_SECONDS, Plan, Streaming
from paceline.streams.weights import Weights


@dataclass(frozen=True)
class Service:
    """All that serving needs beside the run itself."""

    network: Network
    launch: str | None
    copies: int
    quiet: bool
    emit: Callable[[dict[str, Any]], None]  # takes the ports, and then each report


@dataclass(frozen=True)
class Unserved:
    """The end of a server that no client came to."""

    stopped_by: Ending
    signal: int | None


def train_on_clients(order: Order, service: Service) -> Run | Unserved:
    stop, started = Stop(), time.perf_counter()
    with stop.on_signals(), ExitStack() as stack:
        with stop.abandonable():
            job = stack.enter_context(prepared(order, ServeSettings))
        settings = job.config.run
        assert isinstance(settings, ServeSettings)
        total = None if job.config.is_open_ended else settings.steps
        display = stack.enter_context(Display(total, settings.time_limit, service.quiet))
        cluster = Cluster(job.config, stack, stop, display.warn) if settings.ray else None
        if cluster:
            with stop.abandonable():
                cluster.connect()
        trainers: list[Trainer] = []  # one, once the spaces are known

        def open_stream(spec: Spec) -> Stream:
            spec = replace(spec, episode_limit=settings.max_episode_steps or spec.episode_limit)
            agent, is_open_ended = job.config.agent, job.config.is_open_ended
            threads = start_backend(agent, spec, settings.threads, int(settings.realtime))
            plan = Plan(
                settings.seed, settings.steps, settings.envs, settings.realtime, is_open_ended
            )
            if cluster:
                loop = cluster.serving_loop(spec, server, plan)
            else:
                loop = Streaming(Learner(agent, spec), server, plan, stop, Crashes())
            stack.enter_context(closing(loop))
            run = replace(settings, threads=threads, max_episode_steps=spec.episode_limit)
            begun = replace(job, config=replace(job.config, run=run))
            announce(begun.config, spec, display)
            trainers.append(Trainer(begun, loop, display, service.emit, started))
            if cluster:
                cluster.muster(loop)
            return loop.stream

        server = Server(service.network, open_stream, only_plays=False, say=display.warn)
        spec = _configured_spec(settings, service.network)
        ending: Ending | None = None
        try:
            with stop.abandonable():
                if spec is not None:
                    server.expect(spec)
                elif job.checkpoint is not None:
                    server.admit(job.checkpoint.header.policy.spec())
            _open_for_business(server, spec, service, display)
            while not trainers:
                if ending := _idle(server, stop, started, settings.time_limit):
                    return Unserved(ending, stop.signal)
            run = trainers[0].train()
            ending = run.stopped_by
            return run
        finally:
            # SIGTERM is how a scheduler restarts a job, so then the clients should wait.
            server.close(run_is_over=ending is not None and stop.signal in (None, signal.SIGINT))


def answer_clients(
    policy: Policy, path: Path | str, settings: ServeSettings, service: Service
) -> Run:
    """Every client gets greedy actions."""
    stop, started = Stop(), time.perf_counter()
    actor = Actor(
        policy.learner, Weights(policy.state), seeds.derive_seeds(0, seeds.Stream.AGENT, 2)
    )
    actor.program(1, explore=False)
    compile_seconds = time.perf_counter() - started
    spec = replace(policy.learner.spec, episode_limit=settings.max_episode_steps)
    stream = Stream(spec, actor, lambda: policy.clock)

    def limit_reached() -> Ending | None:
        if settings.episodes is not None and stream.greedy_episodes >= settings.episodes:
            return "episodes"
        return "steps" if stream.greedy_steps >= settings.steps else None

    stream.has_played_enough = limit_reached
    with Display(None, None, service.quiet) as display, stop.on_signals():
        server = Server(service.network, lambda _: stream, only_plays=True, say=display.warn)
        ending: Ending | None = None
        try:
            if service.network.has_relaax:
                relaax_agent.check_suits(spec)
            display.say(f"Answering with {policy!r}")
            _open_for_business(server, spec, service, display)
            while ending is None:
                ending = _idle(server, stop, started, settings.time_limit) or limit_reached()
        finally:
            # A deployed policy that is stopped is expected back, so its clients are left waiting.
            server.close(run_is_over=ending not in (None, "signal"))
    seconds, returns = time.perf_counter() - started, stream.greedy_returns
    return Run(
        policy,
        path,
        stream.greedy_steps,
        stream.greedy_episodes,
        updates=0,
        seconds=seconds,
        compile_seconds=compile_seconds + stream.compile_seconds,
        steps_per_second=stream.greedy_steps / seconds,
        return_mean=fmean(returns) if returns else None,
        stopped_by=ending,
        signal=stop.signal,
    )


def _configured_spec(settings: ServeSettings, network: Network) -> Spec | None:
    spaces = (settings.observation_space, settings.action_space)
    if spaces == (None, None) and not network.has_relaax:
        return None
    if None in spaces:
        raise UsageError(
            "Give both observation_space and action_space in --config or by --set; RELAAX clients "
            "declare neither. For example: observation_space = {box = {shape = [4]}} and "
            "action_space = {discrete = 2}."
        )
    spec = relaax_agent.configured_spec(*spaces)
    if network.has_relaax:
        relaax_agent.check_suits(spec)
    return spec


def _open_for_business(
    server: Server, spec: Spec | None, service: Service, display: Display
) -> None:
    server.listen(spec)
    service.emit(dict(server.ports))
    display.say(f"Listening on {', '.join(server.addresses().values())}")
    if service.launch is not None:
        server.launch(service.launch, service.copies)


def _idle(server: Server, stop: Stop, started: float, time_limit: float | None) -> Ending | None:
    server.drive(None, PAUSE_EVERY_SECONDS)
    server.raise_failure()
    met: dict[Ending, bool] = {
        "signal": stop.requested,
        "time_limit": time_limit is not None and time.perf_counter() - started >= time_limit,
        "simulators": server.is_exhausted,
    }
    return next((ending for ending in met if met[ending]), None)
