"""`paceline check`."""

from typing import Annotated

import typer

from paceline.cli import options
from paceline.cli.options import assignments, option
from paceline.cli.output import FAILED, json_lines


def check(
    env: Annotated[
        str,
        typer.Argument(metavar="ENV", help="A Gymnasium id, jax/ID, package:ID or FILE.py:Name."),
    ],
    env_args: options.EnvArgs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    time_limit: Annotated[
        str, option("DURATION", "Give up after this long. Default: 60s.")
    ] = "60s",
    json: options.Json = False,
) -> None:
    """Find the mistakes in an environment that would ruin training."""
    arguments = assignments(env_args, "--env-arg")
    with json_lines(json) as emit:
        import paceline.checking.check as checking

        report = checking.check(
            env, env_args=arguments, max_episode_steps=max_episode_steps, time_limit=time_limit
        )
        emit(report.as_data())
    if not json:
        print(report)
    if not report.ok:
        raise typer.Exit(FAILED)
