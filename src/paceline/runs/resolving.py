"""Settling a run's settings.

Flags come first, then the config file, then the run that is continued or started from, then the
preset, then the defaults. All use one flat set of keys: those of `RunSettings`, those of the
algorithm, and `env`, `algo` and `preset`.
"""

import dataclasses
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paceline.agents import presets, registry
from paceline.agents.agent import Agent
from paceline.cluster.settings import LOCAL
from paceline.core.errors import UsageError
from paceline.core.settings import refuse_unknown
from paceline.core.user_code import as_code, code_name
from paceline.envs import sources
from paceline.networks.torso import NetworkSettings
from paceline.runs.config import CLIENTS, FORMAT, Config, RunSettings
from paceline.storage.location import Location

TABLES = ("env_args", "physics", "search")
# The part that falls to the learner: replay then holds each frame once, and scores stay unclipped.
_ATARI_PREPROCESSING = {"history": 4, "clip_rewards": True}
_CODE_FLAGS = {"env": "ENV", "algo": "--algo", "encoder": "--encoder"}


def resolve(
    flags: dict[str, Any],
    changes: Mapping[str, Any],
    config_file: str | Path | None,
    kind: type[RunSettings] = RunSettings,
    inherited: dict[str, Any] | None = None,
    fine_tunes: bool = False,
) -> Config:
    """`flags` has None for what was not given, and `changes` is what `--set` gave."""
    flags = {**changes, **{key: value for key, value in flags.items() if value is not None}}
    from_file = {} if config_file is None else read_file(Location.of(config_file))
    _refuse_code(from_file, flags, str(config_file))
    given, inherited = _overlaid(from_file, flags), dict(inherited or {})
    _refuse_code(inherited, given, "The earlier run", is_exact=True)
    earlier_algo = inherited.pop("algo", None)
    source = _source(given.pop("env", inherited.pop("env", None)))
    algo, preset = given.pop("algo", earlier_algo or "ppo"), given.pop("preset", None)
    if isinstance(algo, str) and algo.lower() == "a3c":
        algo = "a2c"
        if "learners" not in given | inherited:
            raise UsageError("A3C is a2c on several learners. Add --ray local --learners N.")
    cls = registry.agent_class(algo) if isinstance(algo, str) else _class_of(algo)
    builtin = registry.builtin_name(cls)
    algorithm = builtin or (algo if isinstance(algo, str) else cls.__name__)
    if earlier_algo and short_name(earlier_algo) != short_name(algorithm):
        shared = {*NetworkSettings.names(), "normalize", "scale_rewards", *kind.names()}
        inherited = {key: value for key, value in inherited.items() if key in shared}
    refuse_unknown(
        given | inherited, [*cls.names(), *kind.names(), "env", "algo", "preset"], cls.__name__
    )

    is_named = preset not in (None, "none")
    if is_named and isinstance(algo, Agent):
        raise UsageError(f"An instance is taken as given. Use {cls.__name__}.preset({preset!r}).")
    if not is_named:
        preset = presets.matching(builtin or "", source.name) if preset is None else None
    from_preset = {} if preset is None else presets.named(cls.family(), str(preset))
    values: dict[str, Any] = {"steps": cls.default_steps, "envs": cls.default_envs}
    values |= _ATARI_PREPROCESSING if source.is_atari else {}
    values |= inherited | from_preset if is_named else from_preset | inherited
    if isinstance(algo, Agent):  # the preset then gives only the steps and the number of copies
        values |= {name: getattr(algo, name) for name in cls.names()}
    values = _overlaid(values, given)

    encoder = None if (encoder := values.pop("encoder", None)) == "none" else encoder
    chosen = {name: values.pop(name) for name in cls.names() if name in values}
    agent = cls(**chosen, encoder=encoder and as_code(encoder))
    if fine_tunes:
        suited = {k: v for k, v in agent.for_fine_tuning().items() if k not in given}
        agent = dataclasses.replace(agent, **suited)
    return Config(
        source,
        agent,
        kind(**values),
        algorithm,
        encoder if isinstance(encoder, str | None) else code_name(encoder),
        preset if is_named or not (inherited or isinstance(algo, Agent)) else None,
        envs_were_chosen="envs" in flags,
        is_open_ended=source is CLIENTS and "steps" not in given | inherited,
    )


def read_file(location: Location) -> dict[str, Any]:
    data = location.read()
    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        shown = ""
        if place := re.search(r"at line (\d+)", str(error)):  # repr shows a no-break space
            line = data.split(b"\n")[int(place[1]) - 1].decode("utf-8-sig").removesuffix("\r")
            shown = f" The line is {line[:200]!r}."
        raise UsageError(f"{location} is not valid TOML in UTF-8: {error}.{shown}") from None
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise UsageError(f"{location} is in format {version!r}, and this release reads {FORMAT}.")
    return values


def short_name(code: str) -> str:
    """The same for a class and for `file.py:Name`."""
    return code.rpartition(":")[2]


def _refuse_code(
    values: dict[str, Any], given: dict[str, Any], owner: str, is_exact: bool = False
) -> None:
    for key, flag in _CODE_FLAGS.items():
        name = str(values.get(key) or "none")
        is_own_class = key != "env" and name not in ("none", *registry.ALGORITHMS)
        if key not in given and (sources.is_code(name) or (is_exact and is_own_class)):
            raise UsageError(
                f"{owner} names code, {name!r}, and a stored file never imports any. "
                f"If you trust it, pass it as {flag}."
            )
    if "ray" not in given and values.get("ray", LOCAL) != LOCAL:  # which could run code here
        raise UsageError(
            f"{owner} names a cluster, {values['ray']!r}, and a stored file never joins one. "
            "If you trust it, pass it as --ray."
        )


def _source(env: Any) -> sources.Source:
    if env is None:
        raise UsageError("Name an environment, as in: paceline train CartPole-v1")
    if env is CLIENTS or (isinstance(env, str) and env == CLIENTS.name):
        return CLIENTS
    return sources.resolve(env)


def _overlaid(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """The entries of a table take precedence one by one, like any other setting."""
    in_both = [x for x in TABLES if all(isinstance(level.get(x), dict) for level in (lower, upper))]
    return lower | upper | {name: lower[name] | upper[name] for name in in_both}


def _class_of(algo: Any) -> type[Agent]:
    cls = algo if isinstance(algo, type) else type(algo)
    if not issubclass(cls, Agent):
        raise UsageError(f'Expected an algorithm such as "ppo" or paceline.PPO(), not {algo!r}.')
    return cls
