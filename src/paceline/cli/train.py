"""`paceline train`."""

from typing import Annotated

import typer

from paceline.cli import options
from paceline.cli.options import Count, assignments, option
from paceline.cli.output import FAILED, exit_as, json_lines, summary


def train(
    env: Annotated[
        str | None,
        typer.Argument(metavar="ENV", help="A Gymnasium id, jax/ID, package:ID or FILE.py:Name."),
    ] = None,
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
    parent: options.From = None,
    checkpoint: options.Checkpoint = None,
    checkpoint_every: options.CheckpointEvery = None,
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
        "seeds": seeds,
        "envs": envs,
        "workers": workers,
        "threads": threads,
        "preset": preset,
        "env_args": assignments(env_args, "--env-arg") or None,
        "physics": assignments(physics, "--physics") or None,
        "encoder": encoder,
        "ray": ray,
        "actors": actors,
        "learners": learners,
        "stop_at": stop_at,
        "episodes": episodes,
        "time_limit": time_limit,
        "max_episode_steps": max_episode_steps,
        "checkpoint_every": checkpoint_every,
    }
    with json_lines(json) as emit:
        from paceline.groups.outcome import Group
        from paceline.runs.job import Order
        from paceline.training import carry_out

        run = carry_out(Order(flags, changes, config, out, resume, parent, checkpoint), quiet, emit)
        emit(run.as_data() if isinstance(run, Group) else summary(run))
    if isinstance(run, Group) and run.errors and run.signal is None:
        raise typer.Exit(FAILED)
    exit_as(run)
