"""The commands. Each imports JAX only once its arguments have been read."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import paceline
from paceline.cli import options
from paceline.cli.options import Count, assignments, option
from paceline.cli.output import json_lines
from paceline.core.errors import PacelineError, UsageError

FAILED, BAD_USAGE, OUT_OF_TIME, SIGNALLED = 1, 2, 3, 128

_SUMMARY = (
    "steps",
    "episodes",
    "updates",
    "seconds",
    "compile_seconds",
    "steps_per_second",
    "return_mean",
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"paceline {paceline.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fast, correct deep reinforcement learning on JAX."""


@app.command()
def train(
    env: Annotated[
        str | None,
        typer.Argument(metavar="ENV", help="A Gymnasium id, jax/ID, package:ID or FILE.py:Name."),
    ] = None,
    algo: Annotated[
        str | None, option("NAME", "From `paceline list`, or FILE.py:Name. Default: ppo.")
    ] = None,
    steps: Annotated[Count, option("N", "Environment steps, such as 100k or 1e6.")] = None,
    seed: options.Seed = None,
    envs: options.Envs = None,
    workers: options.Workers = None,
    threads: Annotated[Count, option("N", "XLA's threads. Default: by the network's size.")] = None,
    out: Annotated[
        Path | None, option("DIR", "The run folder. Default: a new one in runs/.")
    ] = None,
    config: Annotated[Path | None, option("FILE", "Settings in TOML, such as a run's.")] = None,
    settings: Annotated[list[str] | None, option("KEY=VALUE", "Change a setting.", "--set")] = None,
    env_args: options.EnvArgs = None,
    preset: Annotated[str | None, option("NAME", "none, paper, or another task's.")] = None,
    stop_at: Annotated[
        float | None, option("RETURN", "Stop once 20 episodes average this.")
    ] = None,
    episodes: Annotated[Count, option("N", "Stop after this many episodes.")] = None,
    time_limit: Annotated[str | None, option("DURATION", "Stop after 90s, 10m, 1h30m...")] = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    encoder: options.Encoder = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
    json: options.Json = False,
) -> None:
    """Train a policy, and save it in a run folder."""
    changes = assignments(settings, "--set")
    flags = {
        "env": env,
        "algo": algo,
        "steps": steps,
        "seed": seed,
        "envs": envs,
        "workers": workers,
        "threads": threads,
        "preset": preset,
        "env_args": assignments(env_args, "--env-arg") or None,
        "encoder": encoder,
        "stop_at": stop_at,
        "episodes": episodes,
        "time_limit": time_limit,
        "max_episode_steps": max_episode_steps,
    }
    with json_lines(json) as emit:
        from paceline.runs.config import resolve
        from paceline.runs.trainer import run_training

        run = run_training(resolve(flags, changes, config), out, True, quiet, emit)
        emit({"run": str(run.path)} | {name: getattr(run, name) for name in _SUMMARY})
    if run.signal is not None:
        raise typer.Exit(SIGNALLED + run.signal)
    if run.stopped_by == "time_limit":
        raise typer.Exit(OUT_OF_TIME)


@app.command("eval")
def evaluate(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a policy file.")],
    env: Annotated[
        str | None, typer.Argument(metavar="[ENV]", help="Default: the run's own, if it is an id.")
    ] = None,
    episodes: Annotated[str, option("N", "Episodes to play. Default: 20.")] = "20",
    seed: options.Seed = None,
    envs: options.Envs = None,
    workers: options.Workers = None,
    env_args: options.EnvArgs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    algo: Annotated[str | None, option("FILE.py:Name", "The run's own algorithm.")] = None,
    encoder: options.Encoder = None,
    explore: Annotated[bool, typer.Option("--explore", help="Act as in training.")] = False,
    json: options.Json = False,
) -> None:
    """Play episodes with a trained policy, and print its mean return."""
    counts: dict[str, Any] = {"seed": seed or 0, "envs": envs, "workers": workers}
    counts["max_episode_steps"] = max_episode_steps
    with json_lines(json) as emit:
        result = paceline.evaluate(
            paceline.load(run, agent=algo, encoder=encoder),
            env,
            episodes=episodes,
            env_args=assignments(env_args, "--env-arg") or None,
            explore=explore,
            **counts,
        )
        emit({"mean": result.mean, "std": result.std, "returns": result.returns})
    if not json:
        count = len(result.returns)
        print(f"Mean return {result.mean:.6g}, deviation {result.std:.4g}, over {count} episodes")


@app.command("list")
def list_(
    algo: Annotated[str | None, typer.Argument(metavar="[ALGO]", show_default=False)] = None,
) -> None:
    """Show the algorithms and their presets, or one algorithm's settings."""
    from paceline.cli.listing import list_algorithms, list_settings

    if algo is None:
        list_algorithms()
    else:
        list_settings(algo)


def main() -> None:
    vars(warnings)["formatwarning"] = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app(prog_name="paceline")
    except PacelineError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_USAGE if isinstance(error, UsageError) else FAILED)
