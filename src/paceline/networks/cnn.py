"""Convolutional networks for pictures and grids."""

import math
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.maths.trees import materialized
from paceline.networks.layers import RELU_GAIN, Dense

# By the shortest side that each suits: (kernel, stride, channels) for each layer, then a width.
_DESIGNS = {
    36: ([(8, 4, 32), (4, 2, 64), (3, 1, 64)], 512),  # Mnih et al. 2015
    16: ([(4, 2, 16), (3, 1, 32)], 256),
    0: ([(3, 1, 16)], 128),  # Young and Tian 2019
}
# Numbers in as many pictures as are convolved together on a CPU, so that their patches stay in the
# cache. It comes to eight stacks of Atari frames.
_NUMBERS_IN_A_GROUP = 2**18 - 2**14


class Convolution(eqx.Module):
    """An unpadded convolution whose kernel is a multiple of its stride, as one matrix product.

    On a CPU the gradient of `lax.conv` is some thirty times slower inside a loop than outside.
    """

    filters: Dense
    kernel: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __call__(self, images: Array) -> Array:
        batch, height, width, channels = images.shape
        stride, reach = self.stride, self.kernel // self.stride
        rows, columns = height // stride, width // stride
        # Fold each stride x stride block into the channels; what remains has a stride of 1.
        blocks = images[:, : rows * stride, : columns * stride]
        blocks = blocks.reshape(batch, rows, stride, columns, stride * channels).swapaxes(2, 3)
        blocks = materialized(blocks.reshape(batch, rows, columns, -1))
        patches = [
            blocks[:, i : rows - reach + 1 + i, j : columns - reach + 1 + j]
            for i in range(reach)
            for j in range(reach)
        ]
        return self.filters(jnp.concatenate(patches, axis=-1))


class CNN(eqx.Module):
    convolutions: tuple[Convolution, ...]
    summary: Dense

    def __init__(self, height: int, width: int, channels: int, key: Array) -> None:
        layers, outputs = next(d for side, d in _DESIGNS.items() if min(height, width) >= side)
        keys = jax.random.split(key, len(layers) + 1)
        convolutions = []
        for i, (kernel, stride, filters) in enumerate(layers):
            dense = Dense(kernel * kernel * channels, filters, keys[i], RELU_GAIN)
            convolutions.append(Convolution(dense, kernel, stride))
            height, width = ((side - kernel) // stride + 1 for side in (height, width))
            channels = filters
        self.convolutions = tuple(convolutions)
        self.summary = Dense(height * width * channels, outputs, keys[-1], RELU_GAIN)

    def __call__(self, values: Array, as_images: Callable[[Array], Array]) -> Array:
        """Features of a batch. `as_images` makes [batch, height, width, channels] of any part."""

        def convolve(values: Array) -> Array:
            images = as_images(values)
            for convolution in self.convolutions:
                images = jax.nn.relu(convolution(images))
            return images.reshape(len(images), -1)

        return jax.nn.relu(self.summary(_in_groups(convolve, values)))


def _in_groups(convolve: Callable[[Array], Array], values: Array) -> Array:
    count, *shape = values.shape
    groups = -(-count // max(1, _NUMBERS_IN_A_GROUP // math.prod(shape)))
    if groups == 1 or jax.default_backend() != "cpu":
        return convolve(values)
    size = -(-count // groups)
    padded = jnp.pad(values, [(0, groups * size - count)] + [(0, 0)] * len(shape))
    # For a gradient, making the patches again is quicker than fetching them from memory.
    products = jax.checkpoint_policies.dots_saveable
    convolve = jax.checkpoint(convolve, prevent_cse=False, policy=products)
    features = jax.lax.map(convolve, padded.reshape(groups, size, *shape))
    return features.reshape(groups * size, -1)[:count]
