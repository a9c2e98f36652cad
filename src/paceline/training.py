"""`paceline.train`."""

import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

from paceline.agents.agent import Agent
from paceline.core.errors import RunError
from paceline.groups.outcome import Group
from paceline.groups.planning import is_for_a_group
from paceline.groups.seeds import run_group
from paceline.runs.job import Order
from paceline.runs.opening import run_training
from paceline.runs.outcome import Run
from paceline.runs.trainer import Callback


@overload
def train(
    env: Any = None, algo: str | Agent | type[Agent] | None = None, *, seeds: int, **options: Any
) -> Group: ...


@overload
def train(
    env: Any = None,
    algo: str | Agent | type[Agent] | None = None,
    *,
    steps: int | float | str | None = None,
    seed: int | None = None,
    seeds: None = None,
    envs: int | None = None,
    workers: int | None = None,
    threads: int | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    physics: Mapping[str, float] | None = None,
    encoder: Any = None,
    ray: str | None = None,
    actors: int | None = None,
    learners: int | None = None,
    stop_at: float | None = None,
    episodes: int | None = None,
    time_limit: float | str | None = None,
    max_episode_steps: int | None = None,
    report_every: int | None = None,
    checkpoint_every: int | str | None = None,
    resume: bool = False,
    from_: str | Path | None = None,
    checkpoint: str | int | None = None,
    callback: Callback | None = None,
    save: bool = True,
    quiet: bool = False,
) -> Run: ...


def train(  # type: ignore[misc]  # the first overload spares a third copy of the keywords
    env: Any = None,
    algo: str | Agent | type[Agent] | None = None,
    *,
    steps: int | float | str | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    envs: int | None = None,
    workers: int | None = None,
    threads: int | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    physics: Mapping[str, float] | None = None,
    encoder: Any = None,
    ray: str | None = None,
    actors: int | None = None,
    learners: int | None = None,
    stop_at: float | None = None,
    episodes: int | None = None,
    time_limit: float | str | None = None,
    max_episode_steps: int | None = None,
    report_every: int | None = None,
    checkpoint_every: int | str | None = None,
    resume: bool = False,
    from_: str | Path | None = None,
    checkpoint: str | int | None = None,
    callback: Callback | None = None,
    save: bool = True,
    quiet: bool = False,
) -> Run | Group:
    """Train a policy. The keywords mirror the flags of `paceline train`.

    Args:
        env: An id, "file.py:Name", a function that makes an environment, or an environment:
            Gymnasium's `Env` or `VectorEnv`, or a JAX one.
        algo: A name, which applies the preset for `env`, or an instance, which is taken as given.
            The default is "ppo".
        seeds: Train this many seeds, from `seed` upward, in parallel, and return a `Group`.
        settings: Changes to any setting, as `--set` makes them.
        resume: Continue the run or the group in `out`, or start it if there is none.
        from_: A run whose weights to start from. `checkpoint` picks among its policies.
        callback: Called with the metrics of each report. Returning False stops the run.
            In a group, the metrics name their `seed`, and False stops that one.
        save: With False, no run folder is written.

    Ctrl-C, or an interrupt in a notebook, returns the run so far.
    """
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
        "env_args": dict(env_args) if env_args else None,
        "physics": dict(physics) if physics else None,
        "encoder": encoder,
        "ray": ray,
        "actors": actors,
        "learners": learners,
        "stop_at": stop_at,
        "episodes": episodes,
        "time_limit": time_limit,
        "max_episode_steps": max_episode_steps,
        "report_every": report_every,
        "checkpoint_every": checkpoint_every,
    }
    order = Order(flags, settings or {}, config, out, resume, from_, checkpoint, save)
    run = carry_out(order, quiet, callback)
    if run.signal not in (None, signal.SIGINT):
        raise SystemExit(128 + (run.signal or 0))  # the run is saved; now do as was asked
    if isinstance(run, Group) and len(run.errors) == len(run.seeds):
        raise RunError(f"Every seed failed. The first: {run.errors[run.seeds[0]]}")
    return run


def carry_out(order: Order, quiet: bool, callback: Callback | None) -> Run | Group:
    return (run_group if is_for_a_group(order) else run_training)(order, quiet, callback)
