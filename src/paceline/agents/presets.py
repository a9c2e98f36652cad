"""Settings that suit an algorithm on an environment, from `presets.toml`."""

import functools
import tomllib
from fnmatch import fnmatchcase
from importlib import resources
from typing import Any

from paceline.core.errors import UsageError, suggest


@functools.cache
def of(algorithm: str) -> dict[str, dict[str, Any]]:
    """All of an algorithm's presets, by name."""
    text = resources.files("paceline.agents").joinpath("presets.toml").read_text("utf-8")
    return tomllib.loads(text).get(algorithm, {})


def matching(algorithm: str, env: str) -> str | None:
    """The name of the preset for an environment. Every implementation of a task shares one."""
    for prefix in ("jax/", "gymnax/", "envpool/"):
        env = env.removeprefix(prefix)
    return next((name for name in of(algorithm) if fnmatchcase(env, name)), None)


def named(algorithm: str, name: str) -> dict[str, Any]:
    if (found := matching(algorithm, name)) is None:
        raise UsageError(
            f"{algorithm} has no preset {name!r}.{suggest(name, of(algorithm))} "
            "`paceline list` shows them all."
        )
    return dict(of(algorithm)[found])
