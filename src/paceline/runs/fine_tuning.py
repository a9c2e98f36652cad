"""Starting a run from another's weights and statistics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from paceline.core.types import Spec
from paceline.learner.learner import LearnerState
from paceline.maths.trees import named
from paceline.policy import fitting, loading, storage
from paceline.storage.location import Location


@dataclass(frozen=True)
class Parent:
    location: Location
    description: storage.Description
    arrays: dict[str, np.ndarray]

    @classmethod
    def open(cls, run: str | Path, checkpoint: str | int | None) -> Self:
        location = loading.find(run, checkpoint)
        return cls(location, *storage.read(location))

    def inherited(self) -> dict[str, Any]:
        origin = self.description.origin
        return self.description.settings | {"algo": origin.algorithm, "encoder": origin.encoder}

    def taken_into(self, fresh: LearnerState, spec: Spec) -> LearnerState:
        """The optimiser starts afresh, and target networks start as copies."""
        fitting.check_spaces(self.description.spec(), spec)
        loaded = storage.fill(fresh.for_acting(), self.arrays)
        weights, targets = named(loaded.agent.weights), fresh.agent.targets
        copies = [weights.get(path, leaf) for path, leaf in named(targets).items()]
        targets = jax.tree.unflatten(jax.tree.structure(targets), copies)
        agent = loaded.agent._replace(optimizer=fresh.agent.optimizer, targets=targets)
        state = loaded._replace(agent=agent, curiosity=fresh.curiosity)
        return jax.device_put(jax.tree.map(np.array, state))  # no two may share memory
