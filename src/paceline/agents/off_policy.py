"""What the replay algorithms share: their settings, and how they read a sampled window."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Agent, Replay
from paceline.core.errors import UsageError
from paceline.core.schedules import Linear, Schedule
from paceline.core.settings import Fraction, NonNegative, Positive, Size, Whole, setting
from paceline.core.types import Clock, PyTree, Spec, Unroll
from paceline.exploration.parameter_noise import INITIAL_SCALE
from paceline.maths.returns import n_step
from paceline.maths.trees import expand, index, materialized
from paceline.networks.layers import Activation
from paceline.networks.torso import Torso


class Statistics(NamedTuple):
    updates: Array
    noise_scale: Array  # of parameter noise

    @classmethod
    def initial(cls) -> Self:
        return cls(jnp.uint32(0), jnp.float32(INITIAL_SCALE))


@dataclass(frozen=True, kw_only=True)
class ReplayAgent(Agent):
    default_envs: ClassVar[int] = 1
    default_steps: ClassVar[int] = 100_000

    activation: Activation = "relu"
    max_grad_norm: NonNegative = 0.0
    rollout: Size = setting(1, "rows per environment between bursts of updates")
    batch_size: Size = setting(256, "rows per gradient step")
    buffer_size: Size = setting(1_000_000, "rows kept for replay, over all environments")
    warmup: Whole = setting(1_000, "steps before learning begins")
    random_warmup: bool = setting(True, "act at random until then")
    updates_per_step: Positive = setting(1.0, "gradient steps per environment step")
    n_step: Size = setting(1, "rewards summed before the critic's estimate takes over")
    prioritized: bool = setting(False, "replay surprising rows more often")
    priority_alpha: Fraction = setting(0.6, "how strongly priorities count")
    priority_beta: Schedule = setting(Linear(0.4, 1.0), "how fully their bias is corrected")
    sequence: Size = setting(8, "with memory: consecutive rows that gradients flow through")
    burn_in: Whole = setting(4, "with memory: rows that only refresh the stored memory")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_step > 100:
            raise UsageError(f"n_step cannot be {self.n_step}: the limit is 100.")

    @property
    def learned_rows(self) -> slice:
        """The rows of a window that enter the loss."""
        if self.memory is None:
            return slice(0, 1)
        return slice(self.burn_in, self.burn_in + min(self.sequence, self.batch_size))

    def needs(self, spec: Spec) -> Replay:
        rows = self.learned_rows
        return Replay(
            rollout=self.rollout,
            length=rows.stop + self.n_step - 1,
            columns=self.batch_size // (rows.stop - rows.start),
            capacity=self.buffer_size,
            warmup=self.warmup,
            updates_per_step=self.updates_per_step,
            alpha=self.priority_alpha if self.prioritized else 0.0,
            beta=self.priority_beta,
        )

    def for_fine_tuning(self) -> dict[str, Any]:
        return {"random_warmup": False}

    def warming_up(self, clock: Clock) -> Array:
        return clock.steps < float(self.warmup * self.random_warmup)

    def random_in_warmup(self, action: Array, key: Array, clock: Clock) -> Array:
        """A continuous action, replaced by a uniform one until learning begins."""
        uniform = jax.random.uniform(key, action.shape, minval=-1)
        return jnp.where(self.warming_up(clock), uniform, action)


class Transitions:
    """The rows of a sample that are learned from, each paired with the row it bootstraps from.

    With memory, a window starts from the stored state, and its first rows only bring that up to
    date (Kapturowski et al. 2019). `extras` is that state, as it was before row 0.
    """

    def __init__(self, agent: ReplayAgent, unroll: Unroll) -> None:
        self._steps, self._rows = unroll.steps, agent.learned_rows
        self._one_step = agent.n_step == 1
        self._returns = n_step(
            index(unroll.steps, slice(self._rows.start, None)), agent.gamma, agent.n_step
        )
        self.extras = index(unroll.extras, 0)
        self.actions = index(unroll.actions, self._rows)
        self.weight = unroll.weight[self._rows]
        self.mask = index(unroll.steps.mask, self._rows)
        self.later_mask = self._later(unroll.steps.mask)

    def features(self, torso: Torso, memory: Any) -> Array:
        if self._rows.start:
            burn_in = index(self._steps, slice(self._rows.start))
            memory, _ = jax.lax.stop_gradient(torso).unroll(memory, burn_in)
        return torso.unroll(memory, index(self._steps, self._rows))[1]

    def later_features(self, torso: Torso, memory: Any) -> Array:
        if torso.cell is None:
            return torso.encoder(self._later(self._steps.observation))
        return self._later(torso.unroll(memory, self._steps)[1])

    def targets(self, later_values: Array) -> Array:
        assert later_values.shape == self.weight.shape, "there must be one target for each row"
        return materialized(self._returns.reward + self._returns.discount * later_values)

    def _later(self, tree: PyTree) -> PyTree:
        if self._one_step:
            return index(tree, slice(self._rows.start + 1, None))
        rows = self._rows.start + self._returns.row
        return jax.tree.map(
            lambda leaf: jnp.take_along_axis(leaf, expand(rows, leaf), 0, mode="clip"), tree
        )
