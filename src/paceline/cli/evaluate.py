"""`paceline eval`."""

from typing import Annotated, Any

import typer

import paceline
from paceline.cli import options
from paceline.cli.options import assignments, option
from paceline.cli.output import json_lines


def evaluate(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, or a policy file.")],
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
    checkpoint: options.Checkpoint = None,
    settings: options.Settings = None,
    explore: Annotated[bool, typer.Option("--explore", help="Act as in training.")] = False,
    json: options.Json = False,
) -> None:
    """Play episodes with a trained policy, and print its mean return."""
    counts: dict[str, Any] = {"seed": seed or 0, "envs": envs, "workers": workers}
    counts["max_episode_steps"] = max_episode_steps
    with json_lines(json) as emit:
        result = paceline.evaluate(
            paceline.load(run, checkpoint=checkpoint, agent=algo, encoder=encoder),
            env,
            episodes=episodes,
            env_args=assignments(env_args, "--env-arg") or None,
            explore=explore,
            settings=assignments(settings, "--set"),
            **counts,
        )
        scores = {"mean": result.mean, "std": result.std, "returns": result.returns}
        emit(scores | ({"crashes": result.crashes} if result.crashes else {}))
    if not json:
        count = len(result.returns)
        crashes = f", with {result.crashes} crashes" if result.crashes else ""
        spread = f"deviation {result.std:.4g}"
        print(f"Mean return {result.mean:.6g}, {spread}, over {count} episodes{crashes}")
