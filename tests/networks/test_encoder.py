import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.testing import assert_allclose

from paceline import UsageError
from paceline.networks.encoder import Encoder

KEY = jax.random.key(0)


def test_discrete_parts_are_one_hot_from_their_start():
    space = Dict(
        b=Tuple([MultiDiscrete([2, 3], start=[5, 0]), MultiBinary(2)]), a=Discrete(3, start=-1)
    )
    observation = {"a": jnp.int32(-1), "b": (jnp.array([6, 2]), jnp.array([0, 1]))}
    assert Encoder(space, 1, None, KEY)(observation).tolist() == [1, 0, 0, 0, 1, 0, 0, 1, 0, 1]


def test_channels_first_and_last_give_the_same_features():
    image = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    features = [
        Encoder(Box(0, 255, laid_out.shape, np.uint8), 1, None, KEY)(jnp.asarray(laid_out))
        for laid_out in (image, image.transpose(2, 0, 1))
    ]
    assert features[0].shape == (256,)
    assert_allclose(*features, atol=1e-6)


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (2, 2, 2), (2, 1, 2, 3)])
@pytest.mark.parametrize("dtype", [np.float64, np.int16])
def test_a_small_box_of_any_rank_is_flattened(shape, dtype):
    values = jnp.arange(4.0 * 2 * np.prod(shape)).reshape(4, 2, *shape)
    encoder = Encoder(Box(0, 999, shape, dtype), 2, None, KEY)
    assert_allclose(encoder(values), values.reshape(4, -1))


def test_an_encoder_with_an_integer_array_is_refused():
    class Indexed(eqx.Module):
        order: jax.Array

    with pytest.raises(UsageError, match="Indexed holds an array that is not floating point"):
        Encoder(Box(0, 1, (2,)), 1, lambda space, key: Indexed(jnp.arange(2)), KEY)
