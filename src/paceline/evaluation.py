"""`paceline.evaluate`."""

import signal
import warnings
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.seeds import Stream
from paceline.core.stop import Abandoned, Stop
from paceline.core.types import Spec
from paceline.envs import masks, sources
from paceline.loops.connect import connect
from paceline.loops.episodes import Player
from paceline.policy.loading import load
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin
from paceline.runs.config import CLIENTS, EnvSettings
from paceline.runs.trainer import Run

# Where an environment states no limit. Atari's own, 27,000 steps, is within it.
ENDLESS_AFTER = 30_000
_COPIES = 16


@dataclass(frozen=True)
class Evaluation:
    """Episodes in the order of their seeds, with the environment's own rewards."""

    returns: list[float]
    lengths: list[int]
    cut: int  # how many had not ended after `ENDLESS_AFTER` steps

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
) -> Evaluation:
    """Play whole episodes with a policy, a run or a run folder: greedily, unless `explore`.

    Without `env`, or with the run's own, its `env_args` and `max_episode_steps` apply again.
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
    settings = EnvSettings(
        seed=seed,
        envs=envs if envs is not None else _COPIES if source.plentiful else origin.envs,
        workers=workers,
        episodes=episodes,  # type: ignore[arg-type]
        max_episode_steps=max_episode_steps,
        env_args=dict(env_args or {}),
    )
    count = settings.episodes or 1
    rounds = -(-count // settings.envs)
    limit = settings.max_episode_steps or (origin.max_episode_steps if is_own else None)
    # An id takes the limit in place of its own. Anything else is cut by the player.
    settings = replace(
        settings, envs=-(-count // rounds), max_episode_steps=limit if source.takes_limit else None
    )

    stop = Stop()
    with closing(source.open(settings.request(Stream.EVALUATION_ENVS))) as batch, stop.on_signals():
        _check_fits(policy.learner.spec, batch.spec)
        limit = limit or batch.spec.episode_limit or origin.max_episode_steps
        player = Player(policy.learner, connect(batch, stop), explore)
        try:
            played = player.play(
                policy.state, policy.clock, count, settings.seed, limit or ENDLESS_AFTER
            )
        except Abandoned:
            played = None
    if played is None:
        raise (
            KeyboardInterrupt
            if stop.signal == signal.SIGINT
            else SystemExit(128 + (stop.signal or 0))
        )

    cut = 0 if limit else int(played.cut.sum())
    if cut:
        warnings.warn(
            f"{cut} of {count} episodes had not ended after {ENDLESS_AFTER:,} steps, and count "
            "with their return so far. Set max_episode_steps for another limit.",
            stacklevel=2,
        )
    return Evaluation(played.returns.tolist(), played.lengths.tolist(), cut)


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


def _check_fits(trained: Spec, offered: Spec) -> None:
    for kind, ours, theirs, fits in (
        ("observation", trained.observation_space, offered.observation_space, _same_layout),
        ("action", trained.action_space, offered.action_space, lambda a, b: a == b),
    ):
        if not fits(ours, theirs):
            raise UsageError(
                f"The policy's {kind} space is {ours}, but this environment's is {theirs}."
            )
    if trained.mask_source and not offered.mask_source:
        raise UsageError(
            f"The policy was trained with the mask from {masks.PLACES[trained.mask_source]}, "
            "and this environment gives none."
        )


def _same_layout(ours: Space, theirs: Space) -> bool:
    """The bounds of an observation may differ, as they do between variants of a task."""

    def layout(space: Space) -> list[Any]:
        return [
            (path, (leaf.shape, spaces.stored_dtype(leaf)) if isinstance(leaf, Box) else leaf)
            for path, leaf in spaces.leaves(space)
        ]

    return layout(ours) == layout(theirs)
