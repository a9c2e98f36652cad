"""What the ring holds, and how much room that takes."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import paceline as pl
from paceline.loops.loop import Limits
from paceline.runtime import backend
from tests.loops.harness import lockstep


class Screen:
    action_space = Discrete(2)

    def __init__(self, side):
        self.side = side
        self.observation_space = Dict(
            image=Box(0, 255, (side, side), np.uint8), vector=Box(-9, 9, (2,), np.float64)
        )

    def reset(self, key):
        return 0, {"image": jnp.full((self.side, self.side), 51, jnp.uint8), "vector": jnp.ones(2)}

    def step(self, state, action, key):
        return *self.reset(key), 0.0, False, False


def test_a_pixel_is_stored_once_as_a_byte_and_scaled_once():
    seen = []

    class Witness(eqx.Module):
        def __call__(self, observation):
            jax.debug.callback(lambda pixel: seen.append(float(pixel)), observation["image"].max())
            return observation["vector"]

    settings = {"history": 4, "buffer_size": 1000, "warmup": 4, "batch_size": 2, "hidden": ()}
    loop = lockstep(Screen(32), pl.DQN(encoder=lambda *_: Witness(), normalize=True, **settings))
    loop.advance(Limits(rows=12))
    assert loop.updates == 2
    assert max(seen) == pytest.approx(0.2)
    assert {round(pixel, 6) for pixel in seen} <= {0.0, 0.2}  # padding is blank
    assert 32**2 <= sum(array.nbytes for array in loop.state.ring.arrays) / 1000 < 32**2 + 64


def test_a_buffer_that_does_not_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(backend, "free_memory", lambda: 4e9)
    with pytest.raises(pl.UsageError, match=r"1,000,000 rows takes 7\.1 GB, and 4\.0 GB are free"):
        lockstep(Screen(84), pl.DQN(history=4, buffer_size=1_000_000))
