"""The settings of a run, and the file that records them."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import msgspec
import tomli_w

from paceline.agents.agent import Agent
from paceline.cluster.settings import ClusterSettings
from paceline.core.errors import UsageError
from paceline.core.quantities import parse_duration
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.settings import Positive, Settings, Size, Whole
from paceline.envs import sources
from paceline.envs.crashes import BUDGET, Crashes

FORMAT = 1
ENDLESS = 2**62  # steps

_Total = Annotated[int, msgspec.Meta(ge=1, le=ENDLESS)]
_Number = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]
_DURATIONS = ("time_limit", "step_timeout", "checkpoint_interval")


@dataclass(frozen=True, kw_only=True)
class EnvSettings(Settings):
    """What training and evaluation both take."""

    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    envs: Annotated[int, msgspec.Meta(ge=1, le=2**20)] = 1
    workers: Annotated[int, msgspec.Meta(ge=0, le=1024)] | None = None
    episodes: _Total | None = None
    max_episode_steps: Size | None = None
    env_args: Any = None
    physics: dict[str, Positive] | None = None
    max_crashes: Whole = BUDGET
    crash_reward: _Number | None = None
    step_timeout: Positive | None = None

    def __post_init__(self) -> None:
        for name in _DURATIONS:
            if isinstance(text := getattr(self, name, None), str) and text != "none":
                try:
                    object.__setattr__(self, name, parse_duration(text))
                except ValueError as error:
                    raise UsageError(f"{name} cannot be {text!r}: {error}.") from None
        super().__post_init__()
        if not isinstance(self.env_args, dict | None):
            raise UsageError("env_args must be a table of the environment's arguments.")

    def request(self, stream: Stream) -> sources.Request:
        seed = int(derive_seeds(self.seed, stream, 1)[0])
        limits = (self.max_episode_steps, self.step_timeout)
        arguments = self.env_args or {}
        return sources.Request(self.envs, self.workers, seed, arguments, *limits, self.physics)

    def crashes(self, say: Callable[[str], None]) -> Crashes:
        return Crashes(self.max_crashes, self.crash_reward, say)


@dataclass(frozen=True, kw_only=True)
class RunSettings(EnvSettings, ClusterSettings):
    steps: _Total
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    stop_at: _Number | None = None
    time_limit: Positive | None = None
    report_every: _Total | None = None
    checkpoint_every: _Total | None = None
    checkpoint_interval: Positive = 300.0
    keep_checkpoints: Size = 3
    policy_every: _Total | None = None
    eval_episodes: Whole | None = None


@dataclass(frozen=True, kw_only=True)
class ServeSettings(RunSettings):
    realtime: bool = False
    observation_space: Any = None  # for clients that declare none
    action_space: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.env_args or self.physics:
            raise UsageError("A simulator that connects takes no env_args and no physics.")
        if self.actors:
            raise UsageError("The simulators are a server's actors. It scales by --learners.")
        if self.learners and self.realtime:
            raise UsageError("Clients may wait for --learners, so that cannot be --realtime.")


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

    def described(self, details: str) -> str:
        agent, preset = type(self.agent).__name__, self.preset or "none"
        return f"{agent} on {self.source.name} (preset: {preset}; {details})"

    def as_data(self) -> dict[str, Any]:
        run = dataclasses.replace(self.run, env_args=None).as_data()
        if self.is_open_ended:
            del run["steps"]
        names = {"env": self.source.name, "algo": self.algorithm}
        code = {"encoder": self.encoder, "env_args": self.plain_env_args}
        return names | run | self.agent.as_data() | code

    def as_toml(self) -> str:
        # No preset, as its values are all here and no other may add to them.
        values: dict[str, Any] = {"format": FORMAT, "env": "", "algo": "", "preset": "none"}
        for key, value in self.as_data().items():
            if key in self.agent.names():
                values[key] = "none" if value is None else value
            elif value is not None and value is not False and key != "env_args":
                values[key] = value
        notes = f"# Resolved from preset: {self.preset or 'none'}\n"
        try:
            return notes + tomli_w.dumps(values | {"env_args": self.plain_env_args})
        except TypeError:
            return (
                f"{notes}# env_args are left out: TOML cannot hold them.\n{tomli_w.dumps(values)}"
            )


def _same_data(stored: Any, given: Any) -> bool:
    if isinstance(given, dict):
        return stored.keys() == given.keys() and all(_same_data(stored[k], given[k]) for k in given)
    if isinstance(given, list | tuple):
        return all(map(_same_data, stored, given, strict=True))
    return type(stored) is type(given)
