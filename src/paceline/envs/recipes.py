"""Sending a worker what it needs to make an environment."""

import os
import pickle
import warnings
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import gymnasium as gym

from paceline.core import pickling
from paceline.core.errors import UsageError
from paceline.envs.makers import Maker

_UNPICKLABLE = (TypeError, RuntimeError, ValueError, pickle.PicklingError)


def pack(maker: Maker, required: bool) -> bytes | None:
    """The maker as bytes for a worker, or None if its copies have to stay in this process."""
    try:
        if os.name != "posix":
            raise TypeError("workers need Linux or macOS")
        return pickling.dumps((maker, {} if maker.is_safe else _registrations()))
    except _UNPICKLABLE as error:
        if required:
            raise UsageError(
                f"The environment cannot be sent to a worker process ({error}). Use workers=0."
            ) from None
        return None


def unpack(recipe: bytes) -> Maker:
    maker, registrations = pickle.loads(recipe)
    # A package registers its ids again when the worker comes to import it.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    for env_id, spec in registrations.items():
        if env_id not in gym.registry:
            with suppress(Exception):  # most go unused, and `gym.make` reports one that is missed
                gym.registry[env_id] = pickle.loads(spec)
    return maker


def _registrations() -> dict[str, bytes]:
    """A user's code may call `gym.make` on an id that only the training script has registered."""
    found = {}
    for env_id, spec in gym.registry.items():
        with suppress(*_UNPICKLABLE):
            sent = copy(spec)
            # Unpickling code imports its module, and one that goes unused may import JAX.
            for name in ("entry_point", "vector_entry_point"):
                if callable(code := getattr(spec, name)):
                    setattr(sent, name, partial(_call_pickled, pickling.dumps(code)))
            found[env_id] = pickling.dumps(sent)
    return found


def _call_pickled(code: bytes, /, **arguments: Any) -> Any:
    return pickle.loads(code)(**arguments)
