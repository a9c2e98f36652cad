"""Settling a run's settings: flags, then the config file, then the preset, then the defaults.

All four use one flat set of keys: those of `RunSettings`, those of the algorithm, and `env`,
`algo` and `preset`.
"""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import tomli_w

from paceline.agents import presets, registry
from paceline.agents.agent import Agent
from paceline.core.errors import UsageError
from paceline.core.quantities import parse_duration
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.settings import Positive, Settings, Size, refuse_unknown
from paceline.core.user_code import as_code, code_name
from paceline.envs import sources

FORMAT = 1
ENDLESS = 2**62  # steps

# The part that falls to the learner: replay then holds each frame once, and scores stay unclipped.
_ATARI_PREPROCESSING = {"history": 4, "clip_rewards": True}

_Total = Annotated[int, msgspec.Meta(ge=1, le=ENDLESS)]


@dataclass(frozen=True, kw_only=True)
class EnvSettings(Settings):
    """What training and evaluation both take."""

    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    envs: Annotated[int, msgspec.Meta(ge=1, le=2**20)] = 1
    workers: Annotated[int, msgspec.Meta(ge=0, le=1024)] | None = None
    episodes: _Total | None = None
    max_episode_steps: Size | None = None
    env_args: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.env_args, dict | None):
            raise UsageError("env_args must be a table of the environment's arguments.")

    def request(self, stream: Stream) -> sources.Request:
        seed = int(derive_seeds(self.seed, stream, 1)[0])
        arguments = self.env_args or {}
        return sources.Request(self.envs, self.workers, seed, arguments, self.max_episode_steps)


@dataclass(frozen=True, kw_only=True)
class RunSettings(EnvSettings):
    steps: _Total
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    stop_at: Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)] | None = None
    time_limit: Positive | None = None
    report_every: _Total | None = None

    def __post_init__(self) -> None:
        if isinstance(self.time_limit, str) and self.time_limit != "none":
            try:
                object.__setattr__(self, "time_limit", parse_duration(self.time_limit))
            except ValueError as error:
                raise UsageError(f"time_limit cannot be {self.time_limit!r}: {error}.") from None
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ServeSettings(RunSettings):
    realtime: bool = False
    observation_space: Any = None  # for clients that declare none
    action_space: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.env_args:
            raise UsageError("A simulator that connects takes no env_args from the server.")


def _cannot_open(request: sources.Request) -> NoReturn:
    raise UsageError("These settings are from `paceline serve`. Name an environment to train on.")


CLIENTS = sources.Source("clients", _cannot_open)


@dataclass(frozen=True)
class Config:
    source: sources.Source
    agent: Agent
    run: RunSettings
    algorithm: str  # a built-in one's name, or how the user named their own
    encoder: str | None
    preset: str | None
    envs_were_chosen: bool
    is_open_ended: bool  # then `run.steps` is only what schedules run over

    @property
    def plain_env_args(self) -> dict[str, Any] | None:
        """The environment's arguments, if a file can hold them as they are."""
        arguments = self.run.env_args or {}
        try:
            stored = msgspec.json.decode(msgspec.json.encode(arguments))
        except TypeError:
            return None
        return stored if _same_data(stored, arguments) else None

    def as_toml(self) -> str:
        run = dataclasses.replace(self.run, env_args=None).as_data()
        if self.is_open_ended:
            del run["steps"]
        values = {"format": FORMAT, "env": self.source.name, "algo": self.algorithm}
        values["preset"] = "none"  # its values are all here, and no other may add to them
        values |= {
            key: value for key, value in run.items() if value is not None and value is not False
        }
        values |= {k: "none" if v is None else v for k, v in self.agent.as_data().items()}
        values["encoder"] = self.encoder or "none"
        notes = f"# Resolved from preset: {self.preset or 'none'}\n"
        try:
            return notes + tomli_w.dumps(values | {"env_args": self.plain_env_args})
        except TypeError:
            return (
                f"{notes}# env_args are left out: TOML cannot hold them.\n{tomli_w.dumps(values)}"
            )


def resolve(
    flags: dict[str, Any],
    changes: Mapping[str, Any],
    config_file: str | Path | None,
    kind: type[RunSettings] = RunSettings,
) -> Config:
    """`flags` has None for what was not given, and `changes` is what `--set` gave."""
    flags = {**changes, **{key: value for key, value in flags.items() if value is not None}}
    from_file = {} if config_file is None else _read(Path(config_file).expanduser(), flags)
    given = _overlaid(from_file, flags)
    if "env" not in given:
        raise UsageError("Name an environment, as in: paceline train CartPole-v1")
    env = given.pop("env")
    source = (
        CLIENTS
        if env is CLIENTS or (isinstance(env, str) and env == CLIENTS.name)
        else sources.resolve(env)
    )
    algo, preset = given.pop("algo", "ppo"), given.pop("preset", None)

    cls = registry.agent_class(algo) if isinstance(algo, str) else _class_of(algo)
    known = [*cls.names(), *kind.names(), "env", "algo", "preset"]
    refuse_unknown(given, known, cls.__name__)
    builtin = registry.builtin_name(cls)
    if preset is None:
        preset = presets.matching(builtin or "", source.name)
    elif preset == "none":
        preset = None
    elif isinstance(algo, Agent):
        raise UsageError(f"An instance is taken as given. Use {cls.__name__}.preset({preset!r}).")

    values: dict[str, Any] = {"steps": cls.default_steps, "envs": cls.default_envs}
    if source.is_atari:
        values |= _ATARI_PREPROCESSING
    if preset is not None:
        values |= presets.named(builtin or cls.__name__, str(preset))
    if isinstance(algo, Agent):  # the preset then gives only the steps and the number of copies
        values |= {name: getattr(algo, name) for name in cls.names()}
        preset = None
    values = _overlaid(values, given)

    encoder = values.pop("encoder", None)
    chosen = {name: values.pop(name) for name in cls.names() if name in values}
    if encoder not in (None, "none"):
        chosen["encoder"] = as_code(encoder)
    return Config(
        source,
        cls(**chosen),
        kind(**values),
        builtin or (algo if isinstance(algo, str) else cls.__name__),
        (encoder if isinstance(encoder, str) else code_name(encoder))
        if "encoder" in chosen
        else None,
        preset,
        envs_were_chosen="envs" in flags,
        is_open_ended=source is CLIENTS and "steps" not in given,
    )


def _overlaid(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """The environment's arguments take precedence one by one, like any other setting."""
    if all(isinstance(level.get("env_args"), dict) for level in (lower, upper)):
        return lower | upper | {"env_args": lower["env_args"] | upper["env_args"]}
    return lower | upper


def _class_of(algo: Any) -> type[Agent]:
    cls = algo if isinstance(algo, type) else type(algo)
    if not issubclass(cls, Agent):
        raise UsageError(f'Expected an algorithm such as "ppo" or paceline.PPO(), not {algo!r}.')
    return cls


def _read(path: Path, flags: dict[str, Any]) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}") from None
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise UsageError(f"{path} is in format {version!r}, and this release reads {FORMAT}.")
    for key, flag in {"env": "ENV", "algo": "--algo", "encoder": "--encoder"}.items():
        if key not in flags and sources.is_code(str(values.get(key))):
            raise UsageError(
                f"{path} names code, {values[key]!r}, and a config file never imports any. "
                f"If you trust it, pass it as {flag}."
            )
    return values


def _same_data(stored: Any, given: Any) -> bool:
    if isinstance(given, dict):
        return stored.keys() == given.keys() and all(_same_data(stored[k], given[k]) for k in given)
    if isinstance(given, list | tuple):
        return all(map(_same_data, stored, given))
    return type(stored) is type(given)
