"""`paceline.train`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, cast, overload

from paceline.agents.agent import Agent
from paceline.core.errors import RunError
from paceline.groups.outcome import Group
from paceline.groups.planning import is_for_a_group
from paceline.groups.seeds import run_group
from paceline.runs.ending import exit_if_told_to
from paceline.runs.opening import run_training
from paceline.runs.order import Order
from paceline.runs.outcome import Run
from paceline.runs.trainer import Callback


class _Train[**P](Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]  # the second is for all other calls
        self, env: Any = ..., algo: Any = ..., *, seeds: int, **options: Any
    ) -> Group: ...

    @overload
    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> Run: ...


def _typed_by_seeds[**P](function: Callable[P, Run | Group]) -> _Train[P]:
    """Tells type checkers when the result is a `Group`. Plain overloads repeat every keyword."""
    return cast("_Train[P]", function)


@_typed_by_seeds
def train(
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
    run = carry_out(**locals())
    exit_if_told_to(run.signal)
    if isinstance(run, Group) and len(run.errors) == len(run.seeds):
        raise RunError(f"Every seed failed. The first: {run.errors[run.seeds[0]]}")
    return run


def carry_out(quiet: bool, callback: Callback | None, **keywords: Any) -> Run | Group:
    order = Order.of(**keywords)
    return (run_group if is_for_a_group(order) else run_training)(order, quiet, callback)
