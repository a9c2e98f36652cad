"""Playing trained policies: alone, against each other, and as their environment changes."""

from paceline.evaluation.experiments import compare, evaluate, vary
from paceline.evaluation.results import Comparison, Evaluation, GroupEvaluation, Variant

__all__ = ["Comparison", "Evaluation", "GroupEvaluation", "Variant", "compare", "evaluate", "vary"]
