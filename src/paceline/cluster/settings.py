"""How a run is spread out. Nothing here imports Ray."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from paceline.agents.agent import Agent
from paceline.core.errors import UsageError
from paceline.core.settings import NonNegative, Positive, Settings, Whole

LOCAL = "local"
_Members = Annotated[int, msgspec.Meta(ge=1, le=4096)]


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(Settings):
    ray: str | None = None
    actors: _Members | None = None
    learners: _Members | None = None
    max_lag: Whole | None = None
    actor_exploration: tuple[Positive, Positive] | None = None
    combine: Literal["async", "average", "compensated"] | None = None
    compensation: NonNegative | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.actors and self.learners:
            raise UsageError("Choose --actors or --learners: each learner collects for itself.")
        for name, needed, is_there in (
            ("actors", "--ray local or --ray ADDRESS", self.ray),
            ("learners", "--ray local or --ray ADDRESS", self.ray),
            ("ray", "--actors or --learners", self.members),
            ("max_lag", "--actors or --learners", self.members),
            ("actor_exploration", "--actors", self.actors),
            ("combine", "--learners", self.learners),
            ("compensation", "combine=compensated", self.combine == "compensated"),
        ):
            if getattr(self, name) is not None and not is_there:
                raise UsageError(f"{name} needs {needed}.")

    @property
    def members(self) -> int:
        return self.actors or self.learners or 0

    def check_suits(self, agent: Agent) -> None:
        if self.learners and not agent.updates_add_up:
            raise UsageError(
                f"{type(agent).__name__}'s steps cannot be combined, so it takes no --learners. "
                "Use --actors, with --set max_lag=1 if collecting should never pause."
            )
        self.for_actor(agent, 0)

    def for_actor(self, agent: Agent, slot: int) -> Agent:
        """Rates run from the first to the last in equal ratios (Horgan et al. 2018)."""
        if self.actor_exploration is None:
            return agent
        name = next((name for name in ("epsilon", "noise") if name in agent.names()), None)
        if name is None or getattr(agent, "exploration", None) == "parameter":
            raise UsageError("actor_exploration needs epsilon-greedy actions or action noise.")
        rate: dict[str, Any] = {name: np.geomspace(*self.actor_exploration, self.members)[slot]}
        return replace(agent, **rate)
