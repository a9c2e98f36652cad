"""Judging a trial by its seeds' scores."""

from statistics import median

from .trials import Score, Trial

HEADINGS = ("Trial", "Steps", "Mark", "Median", "Each seed", "In training", "Without", "Holds")
_SHARE_OF_SEEDS = 4 / 5


def holds(trial: Trial, scores: list[Score]) -> bool:
    """The median reaches the mark; or, for an option, most seeds reach it only with the option."""
    if scores[0].control is None:
        return median(score.mean for score in scores) >= trial.mark
    wins = sum(score.mean >= trial.mark > (score.control or 0) for score in scores)
    return wins >= _SHARE_OF_SEEDS * len(scores)


def cells(trial: Trial, scores: list[Score]) -> tuple[str, ...]:
    controls = [score.control for score in scores if score.control is not None]
    return (
        trial.name,
        f"{median(score.steps for score in scores) / 1000:,.0f}k",
        f"{trial.mark:g}",
        _short(median(score.mean for score in scores)),
        ", ".join(_short(score.mean) for score in scores),
        _short(median(score.training for score in scores)),
        ", ".join(map(_short, controls)),
        "yes" if holds(trial, scores) else "NO",
    )


def _short(value: float) -> str:
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
