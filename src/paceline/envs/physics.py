"""Scaling the gravity, friction and density of a MuJoCo task.

The model is changed in place. With no wrapper added, a copy steps as fast as before, and can be
replayed for a resume if it could before.
"""

import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from paceline.core.errors import UsageError, suggest

FACTORS = ("gravity", "friction", "density")


class NotMujocoError(UsageError):
    """Physics was asked of an environment that has no model to change."""


def not_mujoco(kind: str) -> NotMujocoError:
    return NotMujocoError(
        f"physics scales the model of a Gymnasium MuJoCo environment, and this is {kind}. "
        "An environment's own arguments are set by --env-arg."
    )


def refuse_unknown(names: Iterable[str]) -> None:
    for name in names:
        if name not in FACTORS:
            raise UsageError(
                f"physics has no factor {name!r}.{suggest(name, FACTORS)} "
                f"There are {', '.join(FACTORS)}."
            )


def model_of(env: gym.Env) -> Any:
    """None unless it is MuJoCo's, which then has been imported already."""
    model = getattr(env.unwrapped, "model", None)
    return model if isinstance(model, getattr(sys.modules.get("mujoco"), "MjModel", ())) else None


def scale(env: gym.Env, factors: Mapping[str, float]) -> None:
    if (model := model_of(env)) is None:
        raise not_mujoco(type(env.unwrapped).__name__)
    gravity, friction, density = (factors.get(name, 1) for name in FACTORS)
    if gravity != 1:
        _scale_gravity(model, gravity)
    if friction != 1:
        _scale_friction(model, friction)
    if density != 1:
        _scale_density(model, density)


def _scale_gravity(model: Any, factor: float) -> None:
    if not model.opt.gravity.any():
        warnings.warn("Scaling gravity changes nothing: this model has none.", stacklevel=1)
    model.opt.gravity[:] *= factor


def _scale_friction(model: Any, factor: float) -> None:
    """A contact takes the larger value of its two geoms, or its pair's, or the global override."""
    if not _has_friction(model):
        warnings.warn(
            "Scaling friction changes nothing: this model has no contacts with any.", stacklevel=1
        )
    sources = (model.geom_friction, model.flex_friction, model.pair_friction, model.opt.o_friction)
    for coefficients in sources:
        coefficients[:] *= factor


def _has_friction(model: Any) -> bool:
    """A contact of one dimension is frictionless."""
    touches = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    touches &= model.geom_bodyid[:, None] != model.geom_bodyid
    dimensions = np.maximum.outer(model.geom_condim, model.geom_condim)[touches]
    return any((found > 1).any() for found in (dimensions, model.pair_dim, model.flex_condim))


def _scale_density(model: Any, factor: float) -> None:
    model.body_mass[:] *= factor
    model.body_inertia[:] *= factor
    # The softness of contacts and limits is derived from the masses. This overwrites the data.
    mujoco = sys.modules["mujoco"]
    mujoco.mj_setConst(model, mujoco.MjData(model))
