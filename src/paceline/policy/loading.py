"""Opening a saved policy. Nothing that the file names is ever imported."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from paceline.agents import registry
from paceline.agents.agent import Agent
from paceline.core.errors import UsageError
from paceline.core.types import Clock
from paceline.core.user_code import as_code
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.maths.random import make_key
from paceline.policy import storage
from paceline.policy.policy import Policy

FILE_NAME = "policy.safetensors"


def load(
    run: str | Path, *, agent: Agent | type[Agent] | str | None = None, encoder: Any = None
) -> Policy:
    """Open the policy of a run folder, or a policy file.

    A run that used your own algorithm or encoder needs it again, as the class or as
    "file.py:Name". All settings come from the file.
    """
    path = Path(run).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise UsageError(f"There is no policy at {path}.")
    description, arrays = storage.read(path)
    origin = description.origin

    if isinstance(agent, Agent):
        agent, encoder = type(agent), encoder or agent.encoder
    if agent is None and (origin.custom_algorithm or origin.algorithm not in registry.ALGORITHMS):
        raise _needs_code("algorithm", origin.algorithm, "--algo", "agent")
    if not isinstance(agent, type):
        agent = registry.agent_class(agent or origin.algorithm)
    settings = description.settings | ({"encoder": as_code(encoder)} if encoder else {})
    learner = Learner(agent(**settings), description.spec())
    if origin.encoder and learner.agent.encoder is None:
        raise _needs_code("encoder", origin.encoder, "--encoder", "encoder")

    start_backend(learner.agent, learner.spec)
    shapes = jax.eval_shape(lambda: learner.init(make_key([0, 0])).for_acting())
    clock: Any = (np.float32(origin.steps), np.float32(description.progress))
    return Policy(learner, storage.fill(shapes, arrays), Clock(*clock), origin)


def _needs_code(part: str, name: str, flag: str, keyword: str) -> UsageError:
    return UsageError(
        f"This run used its own {part}, {name!r}, and opening a run never imports code. If you "
        f"trust it, pass it as {flag} file.py:Name, or in Python as {keyword}=."
    )
