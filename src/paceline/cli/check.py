"""`paceline check`."""

from typing import Annotated

import typer

from paceline.cli import options
from paceline.cli.options import as_keywords, option
from paceline.cli.output import FAILED, json_lines


def check(
    env: options.Env,
    env_args: options.EnvArgs = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    time_limit: Annotated[
        str, option("DURATION", "Give up after this long. Default: 60s.")
    ] = "60s",
    json: options.Json = False,
) -> None:
    """Find the mistakes in an environment that would ruin training."""
    keywords = as_keywords(locals())
    with json_lines(json) as emit:
        import paceline.checking.check as checking

        report = checking.check(**keywords)
        emit(report.as_data())
    if not json:
        print(report)
    if not report.ok:
        raise typer.Exit(FAILED)
