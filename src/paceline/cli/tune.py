"""`paceline tune`."""

from typing import Annotated

import typer

from paceline.cli import options
from paceline.cli.options import Count, as_keywords, option
from paceline.cli.output import exit_as, json_lines


def tune(
    env: options.EnvUnlessConfigured = None,
    algo: options.Algo = None,
    trials: Annotated[Count, option("N", "Sets of settings to try in all. Default: 30.")] = None,
    seeds: Annotated[Count, option("N", "Seeds to train in each trial. Default: 3.")] = None,
    steps: Annotated[Count, option("N", "Environment steps for each seed.")] = None,
    seed: options.Seed = None,
    envs: options.Envs = None,
    workers: options.Workers = None,
    threads: options.Threads = None,
    out: Annotated[
        str | None, option("DIR", "The study's folder, or a URL. Default: a new one in runs/.")
    ] = None,
    config: Annotated[
        str | None, option("FILE", "Settings to start from, and a [search] table, in TOML.")
    ] = None,
    settings: Annotated[
        list[str] | None, option("KEY=VALUE", "Hold a setting fixed.", "--set")
    ] = None,
    env_args: options.EnvArgs = None,
    preset: options.Preset = None,
    time_limit: options.TimeLimit = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    physics: options.Physics = None,
    encoder: options.Encoder = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the study in --out, if any.")
    ] = False,
    quiet: options.Quiet = False,
    json: options.Json = False,
) -> None:
    """Search for the best settings, and write them as a file for --config."""
    keywords = as_keywords(locals())
    with json_lines(json) as emit:
        from paceline.tuning.tune import carry_out

        study = carry_out(callback=emit, **keywords)
        emit(study.as_data())
    exit_as(study)
