"""Options that several commands take, and the reading of KEY=VALUE."""

import ast
import tomllib
from contextlib import suppress
from typing import Annotated, Any

import typer

from paceline.core.errors import UsageError

# Counts arrive as text, so that the settings can read 100k and 1e5 and word their own errors.
type Count = str | None


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


_ENV = typer.Argument(metavar="ENV", help="A Gymnasium id, jax/ID, package:ID or FILE.py:Name.")
Env = Annotated[str, _ENV]
EnvUnlessConfigured = Annotated[str | None, _ENV]
Seed = Annotated[Count, option("S", "Seed of all randomness. Default: 0.")]
Envs = Annotated[Count, option("N", "Copies of the environment.")]
Workers = Annotated[
    Count, option("N", "Processes that step them; 0 for none. Default: the fastest safe number.")
]
EnvArgs = Annotated[
    list[str] | None, option("KEY=VALUE", "An argument for the environment.", "--env-arg")
]
Physics = Annotated[
    list[str] | None, option("KEY=FACTOR", "Scale MuJoCo's gravity, friction or density.")
]
MaxEpisodeSteps = Annotated[Count, option("N", "Cut episodes off at this length.")]
Encoder = Annotated[str | None, option("FILE.py:Name", "Your own Equinox encoder.")]
Algo = Annotated[str | None, option("NAME", "From `paceline list`, or FILE.py:Name. Default: ppo.")]
OwnAlgo = Annotated[str | None, option("FILE.py:Name", "The run's own algorithm.")]
Threads = Annotated[Count, option("N", "XLA's threads. Default: by the network's size.")]
# Not paths, which would spoil a URL.
Out = Annotated[str | None, option("DIR", "The run folder, or a URL. Default: a new one in runs/.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in --out, if any.")]
From = Annotated[str | None, option("RUN", "Start from this run's weights.", "--from")]
Checkpoint = Annotated[str | None, option("WHICH", "The policy of RUN: latest, best or a step.")]
CheckpointEvery = Annotated[Count, option("N", "Steps between checkpoints. Default: 5 minutes.")]
Config = Annotated[str | None, option("FILE", "Settings in TOML, such as a run's.")]
Settings = Annotated[list[str] | None, option("KEY=VALUE", "Change a setting.", "--set")]
Preset = Annotated[str | None, option("NAME", "none, paper, or a task's.")]
StopAt = Annotated[float | None, option("RETURN", "Stop once 20 episodes average this.")]
Episodes = Annotated[Count, option("N", "Stop after this many episodes.")]
TimeLimit = Annotated[str | None, option("DURATION", "Stop after 90s, 10m, 1h30m...")]
Ray = Annotated[str | None, option("local|ADDRESS", "Start a private Ray, or join a cluster.")]
Actors = Annotated[Count, option("N", "With --ray: processes that collect for one learner.")]
Learners = Annotated[Count, option("N", "With --ray: learners that share a parameter server.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON lines on standard output.")]


_ASSIGNING = {"settings": "--set", "env_args": "--env-arg", "physics": "--physics"}


def as_keywords(arguments: dict[str, Any], *left_out: str) -> dict[str, Any]:
    """A command's `locals()`, as the keywords of the Python function that it mirrors."""
    return {
        name: assignments(value, _ASSIGNING[name]) or None if name in _ASSIGNING else value
        for name, value in arguments.items()
        if name not in ("json", *left_out)
    }


def assignments(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    values = {}
    for pair in pairs or []:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise UsageError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        values[key] = read_value(text)
    return values


def read_value(text: str) -> Any:
    """TOML, or else a Python literal, or else a bare word."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    # As words, False would be true to an environment, and .5 and (64, 64) would not be numbers.
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return text
