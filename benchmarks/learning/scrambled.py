"""FeUdal Networks whose manager is ignored, to show that the worker depends on it."""

import jax
from jax import Array

from paceline import Feudal
from paceline.networks.feudal import unit


class ScrambledGoals(Feudal):
    def issue(self, goals: Array, key: Array, explore: bool) -> Array:
        return unit(jax.random.normal(key, goals.shape))
