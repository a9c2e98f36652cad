"""The algorithms by name. Listing them imports none of them."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

from paceline.core.errors import UsageError, suggest
from paceline.core.user_code import load_from_file, names_a_file

if TYPE_CHECKING:
    from paceline.agents.agent import Agent


class Entry(NamedTuple):
    class_name: str
    actions: str
    summary: str


# Each is in the module of its own name.
ALGORITHMS = {
    "ppo": Entry("PPO", "any", "Proximal policy optimisation"),
    "a2c": Entry("A2C", "any", "Advantage actor-critic"),
    "impala": Entry("Impala", "any", "Actor-critic with V-trace"),
    "reinforce": Entry("Reinforce", "any", "Monte Carlo policy gradient"),
    "trpo": Entry("TRPO", "any", "Trust region policy optimisation"),
    "feudal": Entry("Feudal", "Discrete", "FeUdal Networks: a manager and a worker"),
    "dqn": Entry("DQN", "Discrete", "Deep Q-network"),
    "ddpg": Entry("DDPG", "Box", "Deep deterministic policy gradient"),
    "td3": Entry("TD3", "Box", "Twin delayed DDPG"),
    "sac": Entry("SAC", "Box", "Soft actor-critic"),
}


def agent_class(name: str) -> type[Agent]:
    """A built-in algorithm by its name, or a user's own by `file.py:Name`."""
    if names_a_file(name):
        from paceline.agents.agent import Agent

        found = load_from_file(name)
        if not (isinstance(found, type) and issubclass(found, Agent)):
            raise UsageError(f"{name} is not a subclass of paceline.Agent.")
        return found
    if (entry := ALGORITHMS.get(name.lower())) is None:
        raise UsageError(
            f"There is no algorithm {name!r}.{suggest(name, ALGORITHMS)} "
            f"Choose from {', '.join(ALGORITHMS)}, or give your own as file.py:Name."
        )
    return getattr(importlib.import_module(f"paceline.agents.{name.lower()}"), entry.class_name)


def builtin_name(cls: type[Agent]) -> str | None:
    """The name of a built-in algorithm's class. A subclass is the user's own, and has none."""
    name = cls.family()
    return name if name in ALGORITHMS and agent_class(name) is cls else None
