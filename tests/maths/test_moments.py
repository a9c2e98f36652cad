import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from paceline.maths import counter
from paceline.maths.moments import Moments, explained_variance, standardize, weighted_mean


@given(st.integers(0, 1000), st.sampled_from([0.0, 1000.0]), st.sampled_from([0.1, 1.0, 1e4]))
def test_running_moments_equal_those_of_all_real_rows(seed, centre, spread):
    random = np.random.default_rng(seed)
    values = random.normal(centre, spread, (4, 16, 3)).astype(np.float32)
    weights = (random.random((4, 16)) < 0.7).astype(np.float32)
    moments = Moments.empty((3,))
    for batch, weight in zip(values, weights, strict=True):
        moments = moments.add(jnp.where(weight[:, None] > 0, batch, 1e9), jnp.asarray(weight))
    real = values[weights > 0].astype(float)
    assert counter.to_int(moments.rows) == len(real)
    assert_allclose(moments.mean, real.mean(axis=0), atol=spread * 1e-2)
    assert_allclose(moments.variance, real.var(axis=0), rtol=1e-2)


def test_a_constant_has_no_variance():
    assert Moments.empty().add(jnp.full(7, 0.1), jnp.ones(7)).variance == 0


def test_padding_alone_changes_nothing():
    before = Moments.empty().add(jnp.array([1.0, 3.0]), jnp.ones(2))
    after = before.add(jnp.array([50.0]), jnp.zeros(1))
    assert (counter.to_int(after.rows), after.mean, after.variance) == (2, 2, 1)
    assert weighted_mean(jnp.array([50.0]), jnp.zeros(1)) == 0


@pytest.mark.parametrize("start", [2**24, 2**31 - 8, 2**32 - 8])
def test_counts_rise_past_32_bits(start):
    moments = Moments(jnp.asarray(counter.from_int(start)), jnp.float32(5), jnp.float32(1))
    for _ in range(16):
        moments = moments.add(jnp.array([5.0]), jnp.ones(1))
    assert counter.to_int(moments.rows) == start + 16
    assert moments.variance == pytest.approx(1, abs=1e-4)


def test_standardizing_ignores_padding_and_keeps_a_lone_row():
    assert_allclose(standardize(jnp.array([1.0, 3, 99]), jnp.array([1.0, 1, 0]))[:2], [-1, 1])
    assert standardize(jnp.array([-2.0, 99]), jnp.array([1.0, 0]))[0] == -2


def test_explained_variance_runs_from_a_constant_to_perfect():
    targets, weight = jnp.array([1.0, 2, 6]), jnp.ones(3)
    assert explained_variance(targets, targets, weight) == 1
    assert explained_variance(jnp.zeros(3), targets, weight) == 0
