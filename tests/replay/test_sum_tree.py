import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose

from paceline.replay import sum_tree


def test_draws_follow_the_latest_masses():
    places = jnp.array([0, 17, 2500, 4999])
    tree = sum_tree.assign(sum_tree.empty(5000), places, jnp.array([9.0, 1, 1, 1]))
    tree = sum_tree.assign(tree, places[:2], jnp.array([0.0, 2]))
    drawn, masses = sum_tree.draw(tree, 20_000, jax.random.key(0))
    shares = np.bincount(drawn, minlength=5000) / 20_000
    assert shares.nonzero()[0].tolist() == [17, 2500, 4999]
    assert_allclose(shares[places[1:]], [0.5, 0.25, 0.25], atol=0.015)
    assert_allclose(masses, np.where(drawn == 17, 2, 1))


def test_depth_is_logarithmic():
    depths = [len(jax.eval_shape(lambda n=n: sum_tree.empty(16**n))) for n in (1, 3, 6)]
    assert depths == [1, 3, 6]
