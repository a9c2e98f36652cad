"""Looking up a Gymnasium id."""

import importlib
import importlib.util
import re
from contextlib import suppress

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from paceline.core.errors import UsageError, missing_extra, suggest

_ATARI = re.compile(r"ALE/|\w+NoFrameskip-v\d")


def find(env_id: str, module: str | None, also_known: list[str]) -> EnvSpec:
    """The registration of an id, which without a version means the newest."""
    if module is not None:
        _import_registrar(module)
    if env_id not in gym.registry:
        if importlib.util.find_spec("ale_py"):
            importlib.import_module("ale_py")  # registers its games
        elif _ATARI.match(env_id):
            raise missing_extra(env_id, "atari")
    if env_id in gym.registry and not _is_retired(gym.registry[env_id]):
        return gym.registry[env_id]

    usable = (spec for spec in gym.registry.values() if not _is_retired(spec))
    by_age = sorted(usable, key=lambda spec: spec.version or 0)
    newest = {re.sub(r"-v\d+$", "", spec.id): spec for spec in by_age}
    with suppress(KeyError):
        return newest[env_id]
    nearest = suggest(env_id, [*(spec.id for spec in newest.values()), *also_known])
    raise UsageError(
        f"There is no environment {env_id!r}.{nearest} "
        "Name your own as file.py:Name, or one that a package registers as package:Id-v0."
    )


def _is_retired(spec: EnvSpec) -> bool:
    """Gymnasium keeps ids such as HalfCheetah-v3 registered, to a function that only raises."""
    return getattr(spec.entry_point, "__module__", None) == "gymnasium.envs"


def _import_registrar(module: str) -> None:
    if not all(part.isidentifier() for part in module.split(".")):
        raise UsageError(f"{module!r} is neither a .py file nor the name of a module.")
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # the module exists, and the traceback shows what it lacks
        raise UsageError(
            f"There is no module {module!r}. Install it, or name a file as file.py:Name."
        ) from None
