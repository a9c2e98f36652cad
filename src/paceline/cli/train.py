"""`paceline train`."""

from typing import Annotated

import typer

from paceline.cli import options
from paceline.cli.options import Count, as_keywords, option
from paceline.cli.output import FAILED, exit_as, json_lines, summary
from paceline.cli.startup import lasting_imports


def train(
    env: options.EnvUnlessConfigured = None,
    algo: options.Algo = None,
    steps: Annotated[Count, option("N", "Environment steps, such as 100k or 1e6.")] = None,
    seed: options.Seed = None,
    seeds: Annotated[Count, option("N", "Train N seeds in parallel, from --seed upward.")] = None,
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
    physics: options.Physics = None,
    encoder: options.Encoder = None,
    ray: options.Ray = None,
    actors: options.Actors = None,
    learners: options.Learners = None,
    resume: options.Resume = False,
    from_: options.From = None,
    checkpoint: options.Checkpoint = None,
    checkpoint_every: options.CheckpointEvery = None,
    quiet: options.Quiet = False,
    json: options.Json = False,
) -> None:
    """Train a policy, and save it in a run folder."""
    keywords = as_keywords(locals())
    with json_lines(json) as emit:
        with lasting_imports():
            from paceline.groups.outcome import Group
            from paceline.training import carry_out

        run = carry_out(callback=emit, **keywords)
        emit(run.as_data() if isinstance(run, Group) else summary(run))
    if isinstance(run, Group) and run.errors and run.signal is None:
        raise typer.Exit(FAILED)
    exit_as(run)
