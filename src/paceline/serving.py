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
from paceline.runs.ending import REASONS, Ending, Finish
from paceline.runs.job import Job, prepared
from paceline.runs.order import Order
from paceline.runs.outcome import Run
from paceline.runs.scaling import Cluster
from paceline.runs.trainer import Trainer
from paceline.server import relaax_agent
from paceline.server.network import EVERYWHERE, Network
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
        return _Training(job, service, stack, stop, started).run()


class _Training:
    """The run begins only once its spaces are known, which may take a first client."""

    def __init__(
        self, job: Job, service: Service, stack: ExitStack, stop: Stop, started: float
    ) -> None:
        config, settings = job.config, job.config.run
        assert isinstance(settings, ServeSettings)
        self._job, self._settings, self._service, self._stack = job, settings, service, stack
        self._stop, self._started = stop, started
        total = None if config.is_open_ended else settings.steps
        self._display = stack.enter_context(Display(total, settings.time_limit, service.quiet))
        warn = self._display.warn
        self._cluster = Cluster(config, stack, stop, warn) if settings.ray else None
        if self._cluster:
            with stop.abandonable():
                self._cluster.connect()
        self._configured = _configured_spec(settings, service.network)
        self._server = Server(service.network, self._begin, only_plays=False, say=warn)
        self._trainer: Trainer | None = None

    def run(self) -> Run | Unserved:
        server, stop, checkpoint = self._server, self._stop, self._job.checkpoint
        finish = Finish(self._settings, stop, self._started)
        ending: Ending | None = None
        try:
            with stop.abandonable():
                if self._configured is not None:
                    server.expect(self._configured)
                elif checkpoint is not None:
                    server.admit(checkpoint.header.policy.spec())
            _open_for_business(server, self._configured, self._service, self._display)
            while self._trainer is None:
                _serve_a_moment(server)
                if ending := finish.reached(is_exhausted=server.is_exhausted):
                    return Unserved(ending, stop.signal)
            run = self._trainer.train()
            ending = run.stopped_by
            return run
        finally:
            # SIGTERM is how a scheduler restarts a job, so then the clients should wait.
            server.close(run_is_over=ending is not None and stop.signal in (None, signal.SIGINT))

    def _begin(self, spec: Spec) -> Stream:
        config, settings, cluster = self._job.config, self._settings, self._cluster
        spec = replace(spec, episode_limit=settings.max_episode_steps or spec.episode_limit)
        threads = start_backend(config.agent, spec, settings.threads, int(settings.realtime))
        plan = Plan(
            settings.seed, settings.steps, settings.envs, settings.realtime, config.is_open_ended
        )
        if cluster:
            loop = cluster.serving_loop(spec, self._server, plan)
        else:
            loop = Streaming(Learner(config.agent, spec), self._server, plan, self._stop, Crashes())
        self._stack.enter_context(closing(loop))
        settings = replace(settings, threads=threads, max_episode_steps=spec.episode_limit)
        job = replace(self._job, config=replace(config, run=settings))
        announce(job.config, spec, self._display)
        self._trainer = Trainer(job, loop, self._display, self._service.emit, self._started)
        if cluster:
            cluster.muster(loop)
        return loop.stream


def answer_clients(
    policy: Policy, path: Path | str, settings: ServeSettings, service: Service
) -> Run:
    """Every client gets greedy actions."""
    stop, started = Stop(), time.perf_counter()
    actor = Actor(
        policy.learner, Weights(policy.state), seeds.derive_seeds(0, seeds.Stream.AGENT, 2)
    )
    with actor.compiling:
        actor.program(1, explore=False)
    spec = replace(policy.learner.spec, episode_limit=settings.max_episode_steps)
    stream, finish = Stream(spec, actor, lambda: policy.clock), Finish(settings, stop, started)
    stream.has_played_enough = lambda: finish.reached(stream.greedy_steps, stream.greedy_episodes)
    with Display(None, None, service.quiet) as display, stop.on_signals():
        server = Server(service.network, lambda _: stream, only_plays=True, say=display.warn)
        ending: Ending | None = None
        try:
            if service.network.has_relaax:
                relaax_agent.check_suits(spec)
            display.say(f"Answering with {policy!r}")
            _open_for_business(server, spec, service, display)
            while ending is None:
                _serve_a_moment(server)
                counts = stream.greedy_steps, stream.greedy_episodes
                ending = finish.reached(*counts, is_exhausted=server.is_exhausted)
        finally:
            # A deployed policy that is stopped is expected back, so its clients are left waiting.
            server.close(run_is_over=ending not in (None, "signal"))
        seconds, returns = time.perf_counter() - started, stream.greedy_returns
        status: dict[str, Any] = {"steps": stream.greedy_steps, "seconds": seconds}
        status["return_mean"] = fmean(returns) if returns else None
        display.farewell(REASONS[ending], status)
    return Run(
        policy,
        path,
        episodes=stream.greedy_episodes,
        updates=0,
        compile_seconds=stream.compile_seconds,
        steps_per_second=stream.greedy_steps / seconds,
        stopped_by=ending,
        signal=stop.signal,
        **status,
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
    wider = ", and on all of this machine's addresses" * (service.network.host in EVERYWHERE)
    display.say(f"Listening on {', '.join(server.addresses().values())}{wider}")
    if service.network.is_readable_by_others:
        display.warn("Without --tls-cert, the token and every step cross the network unencrypted.")
    if service.launch is not None:
        server.launch(service.launch, service.copies)


def _serve_a_moment(server: Server) -> None:
    server.drive(PAUSE_EVERY_SECONDS)
    server.raise_failure()
