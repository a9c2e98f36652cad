import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from numpy.testing import assert_allclose

from paceline.core.types import Action
from paceline.maths.distributions import ActionDistribution, squashed_gaussian

COUNTS = (2, 3)
OUTPUTS = jnp.array([0.3, -0.2, 1.0, 0.0, -1.0, 0.5, -2.0])
LOG_STD = jnp.array([-0.5, 0.2])
DRAWS = 40_000


def mixed(outputs=OUTPUTS, log_std=LOG_STD, mask=None):
    return ActionDistribution.build(outputs, log_std, COUNTS, mask)


def repeated(distribution):
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (DRAWS, *x.shape)), distribution)


def test_log_probability_is_the_sum_over_independent_parts():
    point = jnp.array([0.1, -1.0])
    density = norm.logpdf(point, OUTPUTS[5:], jnp.exp(LOG_STD)).sum()
    for i, j in itertools.product(range(2), range(3)):
        chance = jax.nn.softmax(OUTPUTS[:2])[i] * jax.nn.softmax(OUTPUTS[2:5])[j]
        found = mixed().log_prob(Action(jnp.array([i, j]), point))
        assert found == pytest.approx(float(np.log(chance) + density), abs=1e-5)


def test_entropy_and_kl_agree_with_samples():
    this, other = mixed(), mixed(OUTPUTS * 0.7, LOG_STD + 0.3)
    samples = repeated(this).sample(jax.random.key(0))
    ours, theirs = (repeated(d).log_prob(samples) for d in (this, other))
    assert this.entropy() == pytest.approx(float(-ours.mean()), abs=0.03)
    assert this.kl(other) == pytest.approx(float((ours - theirs).mean()), abs=0.02)


def test_masked_choices_are_never_made_and_get_no_gradient():
    mask = jnp.array([False, True, False, True, True])
    chosen = repeated(mixed(mask=mask)).sample(jax.random.key(0)).discrete
    assert {tuple(row) for row in chosen.tolist()} == {(1, 1), (1, 2)}
    assert mixed(mask=mask).mode().discrete.tolist() == [1, 1]
    gradient = jax.grad(lambda outputs: mixed(outputs, mask=mask).entropy())(OUTPUTS)
    assert np.isfinite(gradient).all()
    assert gradient[0] == gradient[2] == 0


def test_a_mask_that_allows_nothing_stays_finite():
    assert mixed(mask=jnp.zeros(5, bool)).entropy() == pytest.approx(float(mixed().entropy()))


def test_fisher_product_is_the_hessian_of_the_kl():
    def at(parameters):
        return mixed(parameters[:7], parameters[7:])

    start, vector = jnp.concatenate([OUTPUTS, LOG_STD]), jnp.arange(9.0) - 3
    here, change = jax.jvp(at, (start,), (vector,))
    (found,) = jax.vjp(at, start)[1](here.fisher_times(change, jnp.float32(1)))
    assert_allclose(found, jax.hessian(lambda p: here.kl(at(p)))(start) @ vector, atol=1e-4)


def test_squashed_density_survives_saturation():
    def log_density(mean):
        return squashed_gaussian(mean, jnp.zeros(1), jnp.zeros(1))[1]

    value, gradient = jax.value_and_grad(log_density)(jnp.array([10.0]))
    assert value == pytest.approx(17.695, abs=1e-3)
    assert gradient[0] == pytest.approx(2)


def test_squashed_density_integrates_to_one():
    noise = jnp.linspace(-6, 6, 4001)[:, None]
    action, log_density = squashed_gaussian(jnp.full((1, 1), 0.4), jnp.full((1, 1), -0.7), noise)
    assert np.trapezoid(np.exp(log_density), action[:, 0]) == pytest.approx(1, abs=1e-3)
