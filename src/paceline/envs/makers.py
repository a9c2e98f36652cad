"""A recipe for one copy of an environment, which can be sent to a worker process."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import AtariPreprocessing, TimeLimit

from paceline.core.errors import UsageError, missing_extra
from paceline.core.user_code import load_from_file
from paceline.envs import physics

_EXTRAS = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco", "ale_py": "atari"}
# Simulators that neither crash their process nor mind which thread steps them.
_SAFE = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text", *_EXTRAS)


class UnknownArgumentError(UsageError):
    """The environment does not take one of its `env_args`."""


def is_single(env: Any) -> TypeGuard[gym.Env]:
    """EnvPool's environments are both a `gym.Env` and a `VectorEnv`."""
    return isinstance(env, gym.Env) and not isinstance(env, gym.vector.VectorEnv)


@dataclass(frozen=True)
class Maker:
    target: EnvSpec | str | Callable[..., Any]  # a string is `file.py:Name`
    env_args: dict[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    module: str | None = None  # to import first, as in `module:Id-v0`
    factors: dict[str, float] | None = None  # of its physics

    @property
    def is_safe(self) -> bool:
        """Whether copies may run in the training process, on any of its threads."""
        if not isinstance(self.target, EnvSpec) or self.target.additional_wrappers:
            return False
        renders = (self.target.kwargs | self.env_args).get("render_mode") is not None
        return str(self.target.entry_point).startswith(_SAFE) and not renders

    @property
    def remembers_episodes(self) -> bool:
        """These keep one Box2D world, whose past changes the last bits of later episodes."""
        module = str(getattr(self.target, "entry_point", "")).partition(":")[0]
        return self.is_safe and module.endswith((".bipedal_walker", ".car_racing"))

    @property
    def is_atari(self) -> bool:
        return str(getattr(self.target, "entry_point", "")).startswith("ale_py")

    def __call__(self) -> Any:
        env = self._make()
        if self.factors and is_single(env):  # any other kind is refused when it is opened
            try:
                physics.scale(env, self.factors)
            except UsageError:
                env.close()
                raise
        return env

    def _make(self) -> Any:
        if self.module:
            importlib.import_module(self.module)
        try:
            if isinstance(self.target, EnvSpec):
                return self._make_registered(self.target)
            create = load_from_file(self.target) if isinstance(self.target, str) else self.target
            env = create(**self.env_args)
        except TypeError as error:
            for name in self.env_args:
                if f"unexpected keyword argument {name!r}" in str(error):
                    message = f"The environment takes no argument {name!r}."
                    raise UnknownArgumentError(message) from None
            if error.__traceback__ and not error.__traceback__.tb_next:  # the call itself failed
                raise UsageError(f"{error}. Check the arguments given by --env-arg.") from None
            raise
        return _limited(env, self.max_episode_steps)

    def _make_registered(self, spec: EnvSpec) -> gym.Env:
        entry_point = str(spec.entry_point)
        try:
            if self.is_atari and (spec.kwargs | self.env_args).get("obs_type") != "ram":
                return self._make_atari(spec)
            defaults = {"max_episode_steps": self.max_episode_steps, "disable_env_checker": True}
            arguments: dict[str, Any] = defaults | self.env_args
            return gym.make(spec, **arguments)
        except gym.error.DependencyNotInstalled:
            for prefix, extra in _EXTRAS.items():
                if entry_point.startswith(prefix):
                    raise missing_extra(spec.id, extra) from None
            raise

    def _make_atari(self, spec: EnvSpec) -> gym.Env:
        """Machado et al. 2018: four frames a step, pooled, grey, 84 x 84; a life is no end."""
        env_args = dict(self.env_args)
        frame_skip = env_args.pop("frameskip", 4)
        limit = env_args.pop("max_episode_steps", self.max_episode_steps)  # `make` counts frames
        env: Any = gym.make(spec, frameskip=1, disable_env_checker=True, **env_args)
        # Episodes begin with some of action 0, which not every game has for doing nothing.
        can_idle = not env.unwrapped.continuous and env.unwrapped.get_action_meanings()[0] == "NOOP"
        env = AtariPreprocessing(env, noop_max=30 if can_idle else 0, frame_skip=frame_skip)
        return _limited(env, limit)


def _limited(env: Any, limit: int | None) -> Any:
    return TimeLimit(env, limit) if limit not in (None, -1) and is_single(env) else env
