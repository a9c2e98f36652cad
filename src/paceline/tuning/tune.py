"""`paceline.tune`."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paceline.agents.agent import Agent
from paceline.core.errors import missing_extra
from paceline.runs.ending import exit_if_told_to
from paceline.runs.order import Order
from paceline.runs.trainer import Callback
from paceline.tuning.outcome import Study


def tune(
    env: Any = None,
    algo: str | Agent | type[Agent] | None = None,
    *,
    trials: int | None = None,
    seeds: int | None = None,
    steps: int | float | str | None = None,
    seed: int | None = None,
    envs: int | None = None,
    workers: int | None = None,
    threads: int | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    physics: Mapping[str, float] | None = None,
    encoder: Any = None,
    time_limit: float | str | None = None,
    max_episode_steps: int | None = None,
    resume: bool = False,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Study:
    """Search for an algorithm's best settings. The keywords mirror the flags of `paceline tune`.

    Args:
        trials: The study's total, with those from before a resume. The default is 30.
        seeds: Trained in each trial. The default is 3.
        settings: Held fixed, as by `--set`.
        search: Changes to the search space, as the `[search]` table of a config file makes them.
        callback: Called with each trial that ends.

    Ctrl-C, or an interrupt in a notebook, returns the study so far.
    """
    study = carry_out(**locals())
    exit_if_told_to(study.signal)
    return study


def carry_out(quiet: bool, callback: Callback | None, **keywords: Any) -> Study:
    if not importlib.util.find_spec("optuna"):
        raise missing_extra("Tuning", "tune")
    from paceline.tuning.search import run_study

    return run_study(Order.of(**keywords), quiet, callback)
