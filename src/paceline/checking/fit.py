"""Which algorithms take an environment, by asking each of them."""

import jax

from paceline.agents import registry
from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.learner.learner import Learner


def refusal(algorithm: str, spec: Spec) -> str | None:
    """Why the algorithm, with its default settings, would not start; or None if it would."""
    try:
        learner = Learner(registry.agent_class(algorithm)(), spec)
        jax.eval_shape(lambda: learner.init(jax.random.key(0)))
    except UsageError as error:
        return str(error)
    return None
