import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from paceline.networks import cnn
from paceline.networks.cnn import Convolution
from paceline.networks.feudal import DilatedLSTM
from paceline.networks.layers import MLP, Dense
from paceline.networks.memory import CELLS, LSTM
from paceline.networks.product import product
from paceline.networks.q_networks import DuelingHead

KEY = jax.random.key(0)


def normal(*shape):
    return jnp.asarray(np.random.default_rng(shape).normal(size=shape), jnp.float32)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(5, 4, 9), (5, 12, 3), (40, 30, 20)])
def test_each_form_of_product_has_the_value_and_derivatives_of_a_plain_one(rows, inputs, outputs):
    given = (normal(rows, inputs), normal(inputs, outputs) / inputs)
    changes = (given[0] ** 2, given[1] ** 2)

    def derivatives(multiply):
        backward = jax.grad(lambda *pair: jnp.sin(multiply(*pair)).sum(), (0, 1))(*given)
        return *backward, *jax.jvp(multiply, given, changes)

    for found, expected in zip(derivatives(product), derivatives(jnp.matmul), strict=True):
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("kernel", "stride"), [(8, 4), (4, 2), (3, 1)])
def test_convolution_equals_the_one_in_lax(kernel, stride):
    filters, images, reach = (
        Dense(kernel**2 * 3, 5, KEY, 1.0),
        normal(2, 21, 18, 3),
        kernel // stride,
    )
    weight = filters.weight.reshape(reach, reach, stride, stride, 3, 5).swapaxes(1, 2)
    expected = jax.lax.conv_general_dilated(
        images,
        weight.reshape(kernel, kernel, 3, 5),
        (stride, stride),
        "VALID",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    assert_allclose(Convolution(filters, kernel, stride)(images), expected, atol=1e-5)


def test_pictures_give_the_same_features_and_gradients_in_groups(monkeypatch):
    network, pictures = cnn.CNN(6, 6, 2, KEY), normal(7, 6, 6, 2)

    def outcome():
        def loss(network):
            features = network(pictures, lambda images: images)
            return (features**2).sum(), features

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(network))

    whole = outcome()
    monkeypatch.setattr(cnn, "_NUMBERS_IN_A_GROUP", 3 * pictures[0].size)  # the last is padded
    for found, expected in zip(outcome(), whole, strict=True):
        assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", CELLS)
def test_memory_carries_across_chunks_and_is_cleared_by_a_first_row(kind):
    cell, inputs = CELLS[kind](3, 4, KEY), jnp.tile(normal(4, 1, 3), (2, 1, 1))
    first = (jnp.arange(8) % 4 == 0)[:, None]
    _, whole = cell(cell.begin(1), inputs, first)
    memory, _ = cell(cell.begin(1), inputs[:3], first[:3])
    assert_allclose(cell(memory, inputs[3:], first[3:])[1], whole[3:], atol=1e-6)
    assert_allclose(whole[4:], whole[:4], atol=1e-6)
    assert not np.allclose(cell(cell.begin(1), inputs[3:], first[3:])[1][0], whole[3], atol=1e-3)


def test_each_memory_of_a_dilated_lstm_sees_every_rth_row():
    lstm, inputs, first = LSTM(3, 4, KEY), normal(9, 1, 3), jnp.zeros((9, 1), bool)
    dilated = DilatedLSTM(lstm, radius=3)
    _, pooled = dilated(dilated.begin(1), inputs, first)
    apart = [lstm(lstm.begin(1), inputs[phase::3], first[:3])[1][-1] for phase in range(3)]
    assert_allclose(pooled[-1], np.mean(apart, axis=0), atol=1e-6)


def test_dueling_values_average_to_the_state_value():
    head, features = DuelingHead(MLP((4, 1), "relu", KEY), MLP((4, 3), "relu", KEY)), normal(5, 4)
    assert_allclose(head(features).mean(axis=-1), head.value(features)[:, 0], atol=1e-6)
    assert_allclose(np.diff(head(features)), np.diff(head.advantage(features)), atol=1e-6)
