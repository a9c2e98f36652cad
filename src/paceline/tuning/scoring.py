"""What a crew's process does for a trial: train each seed, and play its policy greedily."""

from contextlib import closing
from statistics import fmean
from typing import Any, NamedTuple

import jax

from paceline.core.statistics import interquartile_mean
from paceline.core.stop import Stop
from paceline.groups.child import Tell
from paceline.groups.parcel import Parcel
from paceline.runs.display import Display
from paceline.runs.examiner import Examiner
from paceline.runs.opening import run_training
from paceline.runs.order import Order


class Stage(NamedTuple):
    """A place to prune: 0 is halfway through the first seed, and k is after k seeds."""

    number: int
    value: float


def score_seeds(
    parcel: Parcel, changes: dict[str, Any], seeds: list[int], tell: Tell
) -> list[float]:
    """Fewer scores than seeds mean that the trial was pruned."""
    jax.clear_caches()  # the last trial's programs are of no more use
    scores: list[float] = []
    for seed in seeds:
        if scores and not tell(Stage(len(scores), interquartile_mean(scores))):
            break
        order = Order(parcel.flags() | {"seed": seed}, parcel.changes() | changes, save=False)
        if (score := _score(order, tell, may_prune=not scores)) is None:
            break
        scores.append(score)
    return scores


def _score(order: Order, tell: Tell, may_prune: bool) -> float | None:
    config = order.resolved()

    def report(metrics: dict[str, Any]) -> bool:
        nonlocal may_prune
        is_halfway = 2 * metrics["steps"] >= config.run.steps
        if not (may_prune and is_halfway and metrics["return_mean"] is not None):
            return tell(None)  # a sign of life
        may_prune = False
        return tell(Stage(0, metrics["return_mean"]))

    run = run_training(order, True, report)
    if run.signal is not None:
        raise SystemExit(128 + run.signal)
    if run.stopped_by == "callback":
        return None
    with closing(Examiner(config, Stop(), Display(None, None, quiet=True).warn)) as examiner:
        *_, played = examiner.examining(run.policy)
    assert played is not None
    return fmean(played.returns.tolist())
