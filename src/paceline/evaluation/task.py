"""The environment that policies are played in, with all that decides their episodes."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from paceline.core.errors import UsageError
from paceline.core.seeds import Stream
from paceline.core.settings import refuse_unknown
from paceline.core.stop import Stop
from paceline.envs import sources
from paceline.envs.makers import Maker
from paceline.envs.physics import FACTORS, NotMujocoError
from paceline.evaluation.results import Evaluation
from paceline.loops.connect import connect
from paceline.loops.episodes import ENDLESS_AFTER, Player
from paceline.policy import fitting
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin
from paceline.runs.config import CLIENTS, EnvSettings

EPISODES = 20
_COPIES = 16
_CRASH_SETTINGS = ["crash_reward", "max_crashes", "step_timeout"]


@dataclass(frozen=True)
class Task:
    source: sources.Source
    settings: EnvSettings
    explore: bool
    trained_limit: int | None  # for an environment that states none

    @classmethod
    def of(
        cls,
        origin: Origin,
        env: Any = None,
        *,
        envs: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        physics: Mapping[str, float] | None = None,
        max_episode_steps: int | None = None,
        explore: bool = False,
        settings: Mapping[str, Any] | None = None,
        **as_given: Any,
    ) -> Self:
        """In the run's own environment, what is given lies over what the run was trained with."""
        source = sources.resolve(_own_env(origin) if env is None else env)
        is_own = Path(source.name).name == Path(origin.env).name
        if is_own and not source.exists_already:
            if source.name != "<lambda>":  # which is the name of them all
                env_args = _own_env_args(origin, env_args)
            physics = {**(origin.physics or {}), **(physics or {})}
        if left_out := [name for name in origin.physics or {} if name not in (physics or {})]:
            warnings.warn(
                f"The run's physics ({', '.join(left_out)}) is not applied: this is not the "
                "environment that the run made.",
                stacklevel=2,
            )
        if max_episode_steps is not None and source.takes_limit:
            env_args = _without_limit(env_args or {})
        if is_own and max_episode_steps is None:
            max_episode_steps = origin.max_episode_steps
        refuse_unknown(settings or {}, _CRASH_SETTINGS, "Evaluation")
        defaults = {"episodes": EPISODES, "crash_reward": origin.crash_reward if is_own else None}
        given = EnvSettings(
            envs=envs if envs is not None else _COPIES if source.plentiful else origin.envs,
            max_episode_steps=max_episode_steps,
            env_args=dict(env_args or {}),
            physics=dict(physics) if physics else None,
            **{**defaults, **as_given, **(settings or {})},
        )
        return cls(source, given, explore, origin.max_episode_steps)

    def scales(self, key: str) -> bool:
        """Whether this names a factor of MuJoCo's, and not an argument like a lander's gravity."""
        if key not in FACTORS or key in self.settings.env_args:
            return False
        try:  # what a user's code makes is only known once it is made
            self.source.open(self._request()._replace(copies=1, physics={key: 1})).close()
        except NotMujocoError:
            return False
        return True

    def changed(self, env_args: Mapping[str, Any], physics: Mapping[str, Any]) -> Self:
        given, arguments = self.settings, dict(env_args)
        if self.source.takes_limit and "max_episode_steps" in arguments:
            limit = arguments.pop("max_episode_steps")
            given = replace(given, max_episode_steps=limit, env_args=_without_limit(given.env_args))
        factors = {**(given.physics or {}), **physics} or None
        given = replace(given, env_args=given.env_args | arguments, physics=factors)
        return replace(self, settings=given)

    def play(self, policy: Policy, draw: Callable[[Maker], Any] | None = None) -> Evaluation:
        """Each policy gets the environment afresh, so that none feels what another left behind."""
        given, request = self.settings, self._request()
        if draw:
            request = request._replace(copies=1, workers=0, draw=draw)
        count, stop = given.episodes or 1, Stop()
        with stop.on_signals(), ExitStack() as stack:
            with stop.abandonable():
                batch = stack.enter_context(closing(self.source.open(request)))
            fitting.check_spaces(policy.learner.spec, batch.spec)
            fitting.check_masks(policy.learner.spec, batch.spec)
            limit = given.max_episode_steps or batch.spec.episode_limit or self.trained_limit
            crashes = given.crashes(warnings.warn)
            player = Player(policy.learner, connect(batch, stop, crashes), self.explore)
            most_steps = limit or ENDLESS_AFTER
            played = player.play(policy.state, policy.clock, count, given.seed, most_steps)
        cut = 0 if limit else int(played.cut.sum())
        if cut:
            warnings.warn(
                f"{cut} of {count} episodes had not ended after {ENDLESS_AFTER:,} steps, and count "
                "with their return so far. Set max_episode_steps for another limit.",
                stacklevel=2,
            )
        return Evaluation(played.returns.tolist(), played.lengths.tolist(), cut, crashes.total)

    def _request(self) -> sources.Request:
        given = self.settings
        count = given.episodes or 1
        rounds = -(-count // given.envs)
        # An id takes the limit in place of its own. Anything else is cut by the player.
        limit = given.max_episode_steps if self.source.takes_limit else None
        request = given.request(Stream.EVALUATION_ENVS)
        return request._replace(copies=-(-count // rounds), max_episode_steps=limit)


def _without_limit(env_args: Mapping[str, Any]) -> dict[str, Any]:
    """An id also takes its limit as an argument, which would win over the setting."""
    return {name: value for name, value in env_args.items() if name != "max_episode_steps"}


def _own_env(origin: Origin) -> str:
    if origin.env == CLIENTS.name:
        raise UsageError(
            "This run learned from simulators that connected. Name an environment to play in, or "
            "let them connect to `paceline serve RUN`."
        )
    if not origin.env_is_id or sources.is_code(origin.env):
        raise UsageError(
            f"This run's environment, {origin.env!r}, is code, and opening a run never imports "
            "any. If you trust it, name it again: paceline eval RUN ENV, or evaluate(policy, env)."
        )
    return origin.env


def _own_env_args(origin: Origin, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if origin.env_args is None and given is None:
        raise UsageError("This run's env_args could not be stored. Pass them again.")
    return {**(origin.env_args or {}), **(given or {})}
