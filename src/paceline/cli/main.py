"""The commands. Each imports JAX only once its arguments have been read."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import paceline
from paceline.cli import options
from paceline.cli.check import check
from paceline.cli.new import new
from paceline.cli.options import Count, assignments, option
from paceline.cli.output import BAD_USAGE, FAILED, exit_as, json_lines, summary
from paceline.cli.plot import plot
from paceline.cli.serve import serve
from paceline.core.errors import PacelineError, UsageError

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
    algo: options.Algo = None,
    steps: Annotated[Count, option("N", "Environment steps, such as 100k or 1e6.")] = None,
    seed: options.Seed = None,
    envs: options.Envs = None,
    workers: options.Workers = None,
    threads: options.Threads = None,
    out: options.Out = None,
    config: options.Config = None,
    settings: options.Settings = None,
    env_args: options.EnvArgs = None,
    preset: options.Preset = None,
    stop_at: options.StopAt = None,
    episodes: options.Episodes = None,
    time_limit: options.TimeLimit = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    encoder: options.Encoder = None,
    quiet: options.Quiet = False,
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
        from paceline.runs.folder import Destination
        from paceline.runs.opening import run_training

        run = run_training(resolve(flags, changes, config), Destination(out), quiet, emit)
        emit(summary(run))
    exit_as(run)


app.command()(serve)


@app.command("eval")
def evaluate(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a policy file.")],
    env: Annotated[
        str | None, typer.Argument(metavar="ENV", help="Default: the run's own, if it is an id.")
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


app.command()(plot)
app.command()(check)
app.command()(new)


@app.command("list")
def list_(
    algo: Annotated[str | None, typer.Argument(metavar="ALGO", show_default=False)] = None,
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
