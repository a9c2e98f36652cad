"""Everything that a user may give as an environment, and how each is opened."""

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv

from paceline.core.errors import UsageError, missing_extra, suggest
from paceline.core.types import Spec
from paceline.core.user_code import code_name, names_a_file
from paceline.envs import gym_ids, masks, physics
from paceline.envs.batch import HostBatch, JaxBatch, checked_spec
from paceline.envs.makers import Maker, is_single
from paceline.envs.pool import Pool
from paceline.envs.vector import Remake, Vector

BUILT_IN = {
    "jax/CartPole-v1": "CartPole",
    "jax/Pendulum-v1": "Pendulum",
    "jax/Acrobot-v1": "Acrobot",
    "jax/MountainCar-v0": "MountainCar",
    "jax/MountainCarContinuous-v0": "MountainCarContinuous",
}


class Request(NamedTuple):
    copies: int  # an object that exists already has as many as it has
    workers: int | None
    seed: int  # for looking at a first copy, and for those that only take one when made
    env_args: dict[str, Any]
    max_episode_steps: int | None
    step_timeout: float | None = None
    physics: dict[str, float] | None = None  # factors
    draw: Callable[[Maker], Any] | None = None  # makes a copy that shows itself
    seeds_globals: bool = True  # `random` and `numpy.random`, for copies in this process

    def fill_in(self, maker: Maker) -> Maker:
        limit = self.max_episode_steps
        return replace(maker, env_args=self.env_args, max_episode_steps=limit, factors=self.physics)


@dataclass(frozen=True)
class Source:
    name: str
    open: Callable[[Request], HostBatch | JaxBatch]
    is_id: bool = False  # whether the name alone opens it again, without importing a user's code
    plentiful: bool = False  # whether any number of copies is known to do no harm
    takes_limit: bool = False  # whether `max_episode_steps` replaces a limit of its own
    exists_already: bool = False  # so that no other copy can be made
    maker: Maker | None = None  # if it is made by a call, which is yet to be given its arguments

    @property
    def is_atari(self) -> bool:
        return self.maker is not None and self.maker.is_atari


def is_code(name: str) -> bool:
    return names_a_file(name) or ":" in name


def resolve(env: Any) -> Source:
    if isinstance(env, str | Path):
        return _resolve_name(str(env))
    if callable(env) and not _is_environment(env):
        return _made_by(code_name(env), Maker(env))
    return of_object(env)


def of_object(env: Any) -> Source:
    """An environment itself, and neither a name nor a function."""
    if not _is_environment(env):
        raise _not_an_environment(env)
    registered = getattr(getattr(env, "spec", None), "id", None)
    name = registered or code_name(getattr(env, "unwrapped", env))
    opener, is_pure = functools.partial(_open_object, env), _is_jax_env(env)
    return Source(name, opener, takes_limit=is_pure, exists_already=not is_pure)


def _resolve_name(name: str) -> Source:
    if names_a_file(name):
        return _made_by(name, Maker(name))
    family, _, task = name.partition("/")
    if family == "jax":
        if name not in BUILT_IN:
            raise UsageError(
                f"There is no built-in environment {name!r}.{suggest(name, BUILT_IN)} "
                f"There are {', '.join(BUILT_IN)}."
            )
        return _batched_id(name, functools.partial(_open_built_in, name))
    if family in ("gymnax", "envpool"):
        if not importlib.util.find_spec(family):
            raise missing_extra(name, family)
        open_task = _open_gymnax if family == "gymnax" else _open_envpool
        return _batched_id(name, functools.partial(open_task, task))

    module, _, env_id = name.rpartition(":")
    spec = gym_ids.find(env_id, module or None, list(BUILT_IN))
    maker = Maker(spec, module=module or None)
    source = _made_by(name if module else spec.id, maker)
    return replace(source, is_id=not module, plentiful=maker.is_safe, takes_limit=True)


def _made_by(name: str, maker: Maker) -> Source:
    return Source(name, functools.partial(_open_made, maker), maker=maker)


def _batched_id(name: str, opener: Callable[[Request], HostBatch | JaxBatch]) -> Source:
    return Source(name, opener, is_id=True, plentiful=True, takes_limit=True)


def _open_built_in(env_id: str, request: Request) -> JaxBatch:
    import paceline.envs.classic_control as classic_control

    if request.draw:
        raise UsageError(
            f"{env_id} cannot be drawn, but Gymnasium's version of it can. "
            f"Name that: paceline eval RUN {env_id.removeprefix('jax/')}"
        )
    maker = Maker(getattr(classic_control, BUILT_IN[env_id]), request.env_args)
    return _open_jax(maker(), request)


def _open_gymnax(task: str, request: Request) -> JaxBatch:
    from paceline.envs.gymnax_adapter import GymnaxEnv

    return _open_jax(GymnaxEnv(task, request.env_args, request.max_episode_steps), request)


def _open_envpool(task: str, request: Request) -> HostBatch:
    from paceline.envs.envpool_adapter import EnvPool

    _refuse_what_needs_a_copy(request, "EnvPool's")
    limit = {"max_episode_steps": request.max_episode_steps} if request.max_episode_steps else {}
    return EnvPool(task, request.copies, request.seed, request.env_args | limit)


def _open_made(maker: Maker, request: Request) -> HostBatch | JaxBatch:
    """What a function makes is only known once it has been called."""
    physics.refuse_unknown(request.physics or {})
    maker = request.fill_in(maker)
    if request.draw:
        maker = Maker(functools.partial(request.draw, maker))
    pool = Pool(
        maker,
        request.copies,
        request.workers,
        request.seed,
        request.step_timeout,
        request.seeds_globals,
    )
    try:
        found = pool.inspect()
        if isinstance(found, Spec):
            pool.start(found)
            return pool
    except BaseException:
        pool.close()
        raise
    pool.close()
    return _open_batched(maker() if found is None else found, request, lambda seed: maker())


def _open_object(env: Any, request: Request) -> HostBatch | JaxBatch:
    if request.env_args:
        raise UsageError("This environment exists already, so it cannot take env_args.")
    if not is_single(env):
        return _open_batched(env, request, None)
    if request.physics:
        raise UsageError(
            "This environment exists already, and physics would change it for good. "
            "Pass its id, or a function that makes it."
        )
    if request.workers:
        raise UsageError("Workers need a function that makes the environment, not the environment.")
    return _open_made(Maker(lambda: _Borrowed(env)), request._replace(copies=1, workers=0))


def _open_batched(env: Any, request: Request, remake: Remake | None) -> HostBatch | JaxBatch:
    if _is_jax_env(env):
        return _open_jax(env, request)
    if not isinstance(env, VectorEnv):
        raise _not_an_environment(env)
    _refuse_what_needs_a_copy(request, "a VectorEnv")
    if request.max_episode_steps is not None:
        raise UsageError(
            "A VectorEnv resets its copies itself, so max_episode_steps cannot apply. "
            "Wrap each copy in gymnasium.wrappers.TimeLimit."
        )
    return Vector(env, request.seed, remake, request.seeds_globals)


def _open_jax(env: Any, request: Request) -> JaxBatch:
    _refuse_what_needs_a_copy(request, "a JAX environment")
    limit = request.max_episode_steps or getattr(env, "max_episode_steps", None)
    spec = checked_spec(env.observation_space, env.action_space, limit)
    spec = masks.with_mask_source(spec, {}, hasattr(env, masks.METHOD))
    return JaxBatch(env, spec, request.copies)


def _refuse_what_needs_a_copy(request: Request, kind: str) -> None:
    if request.physics:
        raise physics.not_mujoco(kind)
    if request.draw:
        raise UsageError(f"Only a single Gymnasium environment can be drawn, and this is {kind}.")


def _is_environment(value: Any) -> bool:
    return isinstance(value, gym.Env | VectorEnv) or _is_jax_env(value)


def _is_jax_env(env: Any) -> bool:
    parts = ("observation_space", "action_space", "reset", "step")
    return not isinstance(env, type | gym.Env | VectorEnv) and all(hasattr(env, p) for p in parts)


def _not_an_environment(value: Any) -> UsageError:
    return UsageError(
        f"Expected an environment, but got {type(value).__name__}. An environment is a "
        "gymnasium.Env, a gymnasium.vector.VectorEnv, or a JAX environment: an object with "
        "observation_space, action_space, reset(key) and step(state, action, key)."
    )


class _Borrowed(gym.Wrapper):
    def close(self) -> None:
        """The user who made it closes it."""
