"""Layers that act on the last axis of any batch."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.maths.trees import materialized
from paceline.networks.product import product

type Activation = Literal["tanh", "relu", "elu", "gelu", "silu", "leaky_relu"]

RELU_GAIN = math.sqrt(2)


class Dense(eqx.Module):
    weight: Array
    bias: Array

    def __init__(self, inputs: int, outputs: int, key: Array, gain: float | None = None) -> None:
        """Orthogonal with the given gain; without one, uniform within 1 / sqrt(inputs)."""
        if gain is None:
            drawn = jax.random.uniform(key, (inputs + 1, outputs), minval=-1) / math.sqrt(inputs)
            self.weight, self.bias = drawn[:-1], drawn[-1]
        else:
            self.weight = jax.nn.initializers.orthogonal(gain)(key, (inputs, outputs))
            self.bias = jnp.zeros(outputs)

    def __call__(self, x: Array) -> Array:
        # XLA's CPU kernels are fastest on a plain matrix, so all batch axes are merged.
        rows = product(x.reshape(-1, x.shape[-1]), self.weight) + self.bias[None]
        return rows.reshape(*x.shape[:-1], self.outputs)

    @property
    def outputs(self) -> int:
        return self.bias.shape[-1]


class MLP(eqx.Module):
    layers: tuple[Dense, ...]
    activation: Activation = eqx.field(static=True)
    layer_norm: bool = eqx.field(static=True)

    def __init__(
        self,
        widths: Sequence[int],
        activation: Activation,
        key: Array,
        *,
        output_gain: float | None = None,
        layer_norm: bool = False,
    ) -> None:
        """`widths` runs from the input to the output. An `output_gain` makes all orthogonal."""
        shapes = list(itertools.pairwise(widths))
        gains = [output_gain and RELU_GAIN] * (len(shapes) - 1) + [output_gain]
        keys = jax.random.split(key, len(shapes))
        self.layers = tuple(Dense(*shape, keys[i], gains[i]) for i, shape in enumerate(shapes))
        self.activation = activation
        self.layer_norm = layer_norm

    def __call__(self, x: Array) -> Array:
        activate: Callable[[Array], Array] = getattr(jax.nn, self.activation)
        for layer in self.layers[:-1]:
            x = layer(x)
            x = activate(jax.nn.standardize(x) if self.layer_norm else x)
        # This also keeps the loss's gradient from being worked out again for each hidden unit.
        return materialized(self.layers[-1](x))

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs
