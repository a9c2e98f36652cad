"""Playing trained policies: alone, against each other, and as their environment changes."""

from paceline.evaluation.experiments import compare, evaluate, vary
from paceline.evaluation.results import Comparison, Evaluation, GroupEvaluation, Variant
from paceline.loops.episodes import ENDLESS_AFTER

__all__ = [
    "ENDLESS_AFTER",
    "Comparison",
    "Evaluation",
    "GroupEvaluation",
    "Variant",
    "compare",
    "evaluate",
    "vary",
]
