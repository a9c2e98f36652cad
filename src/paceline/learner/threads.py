"""How many XLA threads a learner's network can use."""

from gymnasium.spaces import flatdim

from paceline.agents.agent import Agent
from paceline.core import spaces
from paceline.core.types import Spec
from paceline.runtime import backend


def start_backend(
    agent: Agent, spec: Spec, threads: int | None = None, spare_cores: int = 0
) -> int:
    """Start XLA for this network, unless it has started. Returns its number of threads."""
    leaves = [leaf for _, leaf in spaces.leaves(spec.observation_space)]
    work = None
    if agent.encoder is None and not any(spaces.image_axes(leaf) for leaf in leaves):
        inputs = agent.history * sum(flatdim(leaf) for leaf in leaves)
        widest = max((*agent.hidden, agent.memory_size if agent.memory else 1))
        work = agent.batch_rows * widest * max(widest, inputs)
    return backend.start(threads or backend.choose_threads(work, spare_cores))
