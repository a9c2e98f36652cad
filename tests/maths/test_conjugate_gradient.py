import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from paceline.maths.conjugate_gradient import conjugate_gradient


@pytest.mark.parametrize("iterations", [6, 60])
def test_it_solves_a_system_and_then_stays_put(iterations):
    random = np.random.default_rng(0)
    root, b = random.normal(size=(6, 6)), random.normal(size=6)
    matrix = root @ root.T + 2 * np.eye(6)
    found = conjugate_gradient(lambda x: jnp.asarray(matrix) @ x, jnp.asarray(b), iterations)
    assert_allclose(found, np.linalg.solve(matrix, b), atol=1e-4)


def test_a_zero_right_side_gives_zero():
    assert not conjugate_gradient(lambda x: 2 * x, jnp.zeros(3), 5).any()
