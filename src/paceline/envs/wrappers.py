"""The wrappers that stand between a policy and its environment, which deploying must repeat."""

from contextlib import closing
from typing import Any

import gymnasium as gym
from gymnasium import vector, wrappers

# Others are known by the space that they change.
_CHANGING = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    vector.VectorObservationWrapper,
    vector.VectorActionWrapper,
    wrappers.AtariPreprocessing,
    wrappers.FrameStackObservation,
    wrappers.MaxAndSkipObservation,
    getattr(wrappers, "RepeatAction", ()),  # new in Gymnasium 1.4
)


def deployed_wrappers(env: Any, may_make_a_copy: bool = True) -> tuple[str, ...]:
    """The names of the wrappers that change observations or actions, from the innermost out."""
    inner: tuple[str, ...] = ()
    base = getattr(env, "unwrapped", env)
    if isinstance(base, vector.SyncVectorEnv):
        inner = deployed_wrappers(base.envs[0])
    elif isinstance(base, vector.AsyncVectorEnv) and may_make_a_copy:
        # Its copies are in other processes. It looks at their spaces in this same way.
        with closing(base.env_fns[0]()) as copy:
            inner = deployed_wrappers(copy)
    return inner + tuple(type(layer).__name__ for layer in layers(env) if is_deployed(layer))


def layers(env: Any) -> list[Any]:
    """All of an environment's wrappers, from the innermost out."""
    return [*layers(env.env), env] if isinstance(env, gym.Wrapper | vector.VectorWrapper) else []


def is_deployed(wrapper: Any) -> bool:
    return isinstance(wrapper, _CHANGING) or any(
        getattr(wrapper, space, None) != getattr(wrapper.env, space, None)
        for space in ("observation_space", "action_space")
    )
