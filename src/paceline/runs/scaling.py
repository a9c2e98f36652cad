"""The loop of a run that is spread over a Ray cluster."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from paceline.agents.agent import Agent, Rollouts
from paceline.cluster.connection import connected
from paceline.core.errors import UsageError
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.core.user_code import load_from_file, names_a_file
from paceline.envs import sources
from paceline.envs.crashes import Crashes
from paceline.envs.vector import Vector
from paceline.envs.worker_handle import Patience
from paceline.learner.learner import Learner
from paceline.runs.config import Config
from paceline.streams.streaming import Driver, Plan, Streaming

if TYPE_CHECKING:  # it imports Ray, whose absence `connected` must be the first to meet
    from paceline.cluster.fleet import Fleet

# An algorithm that allows no more lag than this puts up with it, and does not correct for it.
_SLIGHT_LAG = 2


class Cluster:
    def __init__(
        self, config: Config, stack: ExitStack, stop: Stop, say: Callable[[str], None]
    ) -> None:
        self._config, self._settings = config, config.run
        self._stack, self._stop, self._say = stack, stop, say
        self._lanes = -(-config.run.envs // config.run.members)
        config.run.check_suits(config.agent)

    def inspect(self) -> Spec:
        """From one copy here, which also shows which of the user's modules must be shipped."""
        source = self._config.source
        if source.exists_already:
            raise UsageError("A cluster needs a function that makes the environment.")
        self._source = (
            sources.resolve(load_from_file(source.name)) if names_a_file(source.name) else source
        )
        request = self._settings.request(Stream.TRAINING_ENVS)._replace(copies=1, workers=0)
        with closing(self._source.open(request)) as batch:
            if isinstance(batch, Vector) and not batch.keeps_lockstep:
                raise UsageError("On a cluster, a VectorEnv must reset in the next step.")
            if isinstance(batch, Vector) and not source.is_id:
                self._lanes = batch.count
            return batch.spec

    def training_loop(self, spec: Spec) -> Streaming:
        self.connect()
        from paceline.cluster.drivers import ActorDriver, LearnerDriver
        from paceline.cluster.members import Collector, Posting, Trainee
        from paceline.cluster.parameter_server import ParameterServer

        settings, crashes = self._settings, Crashes()

        def recruit(slot: int, generation: int) -> Callable[[], Any]:
            seed = self._seed(slot, generation, loop.steps)
            own = replace(settings, seed=seed, envs=self._lanes, workers=settings.workers or 0)
            tolerance = (settings.max_crashes, settings.crash_reward)
            agent, request = self._agent_for(slot), own.request(Stream.TRAINING_ENVS)
            posting = Posting(self._source, request, agent, settings.steps, 1, *tolerance)
            if isinstance(server := loop.stream.intake, ParameterServer):
                return partial(Trainee, posting, server.state)
            return partial(Collector, posting)

        fleet, learner = self._fleet(recruit), Learner(self._config.agent, spec)
        kind = LearnerDriver if settings.learners else ActorDriver
        driver = kind(fleet, self._lanes, self._stop, crashes, self._say)
        if isinstance(needs := learner.needs, Rollouts):
            usual = needs.max_lag * (needs.max_lag > _SLIGHT_LAG)
            lag = usual if settings.max_lag is None else settings.max_lag
            learner.needs = replace(needs, max_lag=lag)
        plan = Plan(settings.seed, settings.steps, self._lanes * settings.members, acts=False)
        if settings.learners:
            plan = replace(plan, intake=partial(ParameterServer, settings=settings))
        loop = Streaming(learner, driver, plan, self._stop, crashes)
        driver.attach(loop.stream)
        return loop

    def serving_loop(self, spec: Spec, server: Driver, plan: Plan) -> Streaming:
        from paceline.cluster.spread import Spread, Student

        def recruit(slot: int, generation: int) -> Callable[[], Any]:
            learner = Learner(self._agent_for(slot), spec, shares=True)
            if isinstance(learner.needs, Rollouts):
                learner.needs = replace(learner.needs, max_lag=spread.max_lag)
            seed = self._seed(slot, generation, loop.steps)
            own = replace(plan, seed=seed, envs=self._lanes, acts=False)
            return partial(Student, learner, own, spread.state, threads=1)

        fleet = self._fleet(recruit)
        intake = partial(Spread, settings=self._settings, envs=self._lanes)
        learner = Learner(self._config.agent, spec)
        loop = Streaming(learner, server, replace(plan, intake=intake), self._stop, Crashes())
        spread: Any = loop.stream.intake
        spread.fleet, spread.stream = fleet, loop.stream
        return loop

    def muster(self, loop: Streaming) -> None:
        """Once the loop holds the state that members are to start from."""
        started = time.perf_counter()
        self._members.muster(lambda: not self._stop.requested)
        loop.compile_seconds += time.perf_counter() - started

    def connect(self) -> None:
        assert self._settings.ray is not None
        self._stack.enter_context(connected(self._settings.ray, self._settings.members))

    def _fleet(self, recruit: Callable[[int, int], Callable[[], Any]]) -> Fleet:
        from paceline.cluster.fleet import Fleet

        settings = self._settings
        patience = Patience(settings.step_timeout and settings.step_timeout * self._lanes)
        self._members = Fleet(settings.members, recruit, patience, settings.max_crashes, self._say)
        return self._stack.enter_context(closing(self._members))

    def _seed(self, slot: int, generation: int, steps: int) -> int:
        """A replacement, or a resumed run, must not play the same episodes again."""
        return int(derive_seeds(self._settings.seed, Stream.MEMBERS, 1, slot, generation, steps)[0])

    def _agent_for(self, slot: int) -> Agent:
        agent, learners = self._config.agent, self._settings.learners
        if learners and (rows := getattr(agent, "buffer_size", None)):
            share: dict[str, Any] = {"buffer_size": -(-rows // learners)}
            return replace(agent, **share)
        return self._settings.for_actor(agent, slot)
