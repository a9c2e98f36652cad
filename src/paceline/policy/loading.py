"""Opening a saved policy. Nothing that the file names is ever imported."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from paceline.agents import registry
from paceline.agents.agent import Agent
from paceline.core.errors import UsageError
from paceline.core.quantities import parse_count
from paceline.core.types import Clock
from paceline.core.user_code import as_code
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.maths.random import make_key
from paceline.policy import storage
from paceline.policy.policy import Policy
from paceline.storage import names
from paceline.storage.location import Location


def load(
    run: str | Path,
    *,
    checkpoint: str | int | None = None,
    agent: Agent | type[Agent] | str | None = None,
    encoder: Any = None,
) -> Policy:
    """Open a policy file, or the policy of a run folder. Either may be an fsspec URL.

    `checkpoint` is "latest", which is the default, "best" or a step. A run that used your own
    algorithm or encoder needs it again, as the class or as "file.py:Name". All settings come from
    the file.
    """
    description, arrays = storage.read(find(run, checkpoint))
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


def find(run: str | Path, checkpoint: str | int | None) -> Location:
    location, which = Location.of(run), str("latest" if checkpoint is None else checkpoint).lower()
    if location.is_file():
        if which != "latest":
            raise UsageError(f"--checkpoint picks from a run folder, and {location} is a file.")
        return location
    if not (location / names.LATEST).is_file() and (seeds := [*names.by_seed(location).values()]):
        raise UsageError(f"{location} is a group of seeds. Pick one, such as {seeds[0]}.")
    if which in ("latest", "best"):
        file = location / (names.LATEST if which == "latest" else names.BEST)
        if not file.is_file():
            raise UsageError(f"There is no policy at {file}.")
        return file
    try:
        steps = parse_count(which)
    except ValueError:
        raise UsageError(f"--checkpoint is latest, best or a step, not {checkpoint!r}.") from None
    found = names.by_step(location / names.CHECKPOINTS, names.POLICY_SUFFIX)
    found |= names.by_step(location / names.POLICIES, names.POLICY_SUFFIX)
    if steps not in found:
        nearest = sorted(sorted(found, key=lambda other: abs(other - steps))[:8])
        listed = ", ".join(map(str, nearest)) or "none"
        raise UsageError(f"{location} has no policy for step {steps}. The nearest: {listed}.")
    return found[steps]


def _needs_code(part: str, name: str, flag: str, keyword: str) -> UsageError:
    return UsageError(
        f"This run used its own {part}, {name!r}, and opening a run never imports code. If you "
        f"trust it, pass it as {flag} file.py:Name, or in Python as {keyword}=."
    )
