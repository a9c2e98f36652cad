"""`paceline.evaluate`."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from paceline.core.errors import UsageError
from paceline.core.seeds import Stream
from paceline.core.settings import refuse_unknown
from paceline.core.stop import Stop
from paceline.envs import sources
from paceline.loops.connect import connect
from paceline.loops.episodes import ENDLESS_AFTER, Player
from paceline.policy import fitting
from paceline.policy.loading import load
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin
from paceline.runs.config import CLIENTS, EnvSettings
from paceline.runs.outcome import Run

_COPIES = 16
_CRASH_SETTINGS = ["crash_reward", "max_crashes", "step_timeout"]


@dataclass(frozen=True)
class Evaluation:
    """Episodes in the order of their seeds, with the environment's own rewards."""

    returns: list[float]
    lengths: list[int]
    cut: int  # how many had not ended after `ENDLESS_AFTER` steps
    crashes: int = 0  # of the environment. An episode that one cut off has its return so far.

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def std(self) -> float:
        return pstdev(self.returns)


def evaluate(
    policy: Policy | Run | str | Path,
    env: Any = None,
    *,
    episodes: int | str = 20,
    seed: int = 0,
    envs: int | None = None,
    workers: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    explore: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Play whole episodes with a policy, a run or a run folder: greedily, unless `explore`.

    Without `env`, or with the run's own, its `env_args` and `max_episode_steps` apply again.
    `settings` may hold `crash_reward`, `max_crashes` and `step_timeout`.
    """
    if isinstance(policy, Run):
        policy = policy.policy
    elif not isinstance(policy, Policy):
        policy = load(policy)
    origin = policy.origin
    source = sources.resolve(_own_env(origin) if env is None else env)
    is_own = Path(source.name).name == Path(origin.env).name
    if is_own and (env is None or isinstance(env, str | Path)):
        env_args = _own_env_args(origin, env_args)
    refuse_unknown(settings or {}, _CRASH_SETTINGS, "Evaluation")
    given = EnvSettings(
        seed=seed,
        envs=envs if envs is not None else _COPIES if source.plentiful else origin.envs,
        workers=workers,
        episodes=episodes,  # type: ignore[arg-type]
        max_episode_steps=max_episode_steps,
        env_args=dict(env_args or {}),
        **{"crash_reward": origin.crash_reward if is_own else None, **(settings or {})},
    )
    count = given.episodes or 1
    rounds = -(-count // given.envs)
    limit = given.max_episode_steps or (origin.max_episode_steps if is_own else None)
    # An id takes the limit in place of its own. Anything else is cut by the player.
    given = replace(
        given, envs=-(-count // rounds), max_episode_steps=limit if source.takes_limit else None
    )

    stop = Stop()
    with stop.on_signals(), ExitStack() as stack:
        with stop.abandonable():
            batch = stack.enter_context(closing(source.open(given.request(Stream.EVALUATION_ENVS))))
        fitting.check_spaces(policy.learner.spec, batch.spec)
        fitting.check_masks(policy.learner.spec, batch.spec)
        limit = limit or batch.spec.episode_limit or origin.max_episode_steps
        crashes = given.crashes(warnings.warn)
        player = Player(policy.learner, connect(batch, stop, crashes), explore)
        played = player.play(policy.state, policy.clock, count, given.seed, limit or ENDLESS_AFTER)
    cut = 0 if limit else int(played.cut.sum())
    if cut:
        warnings.warn(
            f"{cut} of {count} episodes had not ended after {ENDLESS_AFTER:,} steps, and count "
            "with their return so far. Set max_episode_steps for another limit.",
            stacklevel=2,
        )
    return Evaluation(played.returns.tolist(), played.lengths.tolist(), cut, crashes.total)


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
