"""Fast, correct deep reinforcement learning on JAX.

Names are imported when they are first used. JAX takes a second to load, and neither the command
line's help nor a worker process needs it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from paceline.agents.registry import ALGORITHMS

if TYPE_CHECKING:
    from paceline.agents.a2c import A2C as A2C
    from paceline.agents.agent import Agent as Agent
    from paceline.agents.ddpg import DDPG as DDPG
    from paceline.agents.dqn import DQN as DQN
    from paceline.agents.feudal import Feudal as Feudal
    from paceline.agents.impala import Impala as Impala
    from paceline.agents.ppo import PPO as PPO
    from paceline.agents.reinforce import Reinforce as Reinforce
    from paceline.agents.sac import SAC as SAC
    from paceline.agents.td3 import TD3 as TD3
    from paceline.agents.trpo import TRPO as TRPO
    from paceline.checking.check import check as check
    from paceline.checking.report import Report as Report
    from paceline.core.errors import EnvError as EnvError
    from paceline.core.errors import PacelineError as PacelineError
    from paceline.core.errors import RunError as RunError
    from paceline.core.errors import UsageError as UsageError
    from paceline.core.schedules import Linear as Linear
    from paceline.evaluation import Comparison as Comparison
    from paceline.evaluation import Evaluation as Evaluation
    from paceline.evaluation import GroupEvaluation as GroupEvaluation
    from paceline.evaluation import Variant as Variant
    from paceline.evaluation import compare as compare
    from paceline.evaluation import evaluate as evaluate
    from paceline.evaluation import vary as vary
    from paceline.exporting.export import export as export
    from paceline.groups.outcome import Group as Group
    from paceline.plotting.plot import plot as plot
    from paceline.policy.loading import load as load
    from paceline.policy.policy import Policy as Policy
    from paceline.runs.outcome import Run as Run
    from paceline.training import train as train
    from paceline.tuning.outcome import Study as Study
    from paceline.tuning.tune import tune as tune

__version__ = "0.4.0"

_HOMES = {
    "train": "training",
    "Run": "runs.outcome",
    **dict.fromkeys(["evaluate", "compare", "vary", "Evaluation"], "evaluation"),
    **dict.fromkeys(["Comparison", "GroupEvaluation", "Variant"], "evaluation"),
    "Group": "groups.outcome",
    "tune": "tuning.tune",
    "Study": "tuning.outcome",
    "check": "checking.check",
    "Report": "checking.report",
    "export": "exporting.export",
    "plot": "plotting.plot",
    "load": "policy.loading",
    "Policy": "policy.policy",
    "Agent": "agents.agent",
    "Linear": "core.schedules",
    **dict.fromkeys(["PacelineError", "UsageError", "RunError", "EnvError"], "core.errors"),
    **{entry.class_name: f"agents.{name}" for name, entry in ALGORITHMS.items()},
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'paceline' has no attribute {name!r}")
        return getattr(importlib.import_module(f"paceline.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
