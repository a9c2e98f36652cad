"""IMPALA (Espeholt et al. 2018, arXiv:1802.01561).

It is A2C with V-trace, which corrects for actions that an older policy chose. Where there is no
such lag, the two are the same.
"""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from paceline.agents.a2c import A2C
from paceline.core.settings import Positive, Size, setting
from paceline.core.types import Unroll
from paceline.maths.returns import vtrace


@dataclass(frozen=True, kw_only=True)
class Impala(A2C):
    max_lag: ClassVar[int] = 1000

    rollout: Size = 20
    max_ratio: Positive = setting(1.0, "where importance weights are cut off (rho-bar)")

    def estimate(self, unroll: Unroll, log_probs: Array, values: Array) -> tuple[Array, Array]:
        ratios = jnp.exp(log_probs - unroll.extras.log_prob)
        return vtrace(unroll.steps, values, ratios, self.gamma, self.gae_lambda, self.max_ratio)
