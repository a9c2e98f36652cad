"""A layer's matrix product, in the form that suits XLA's CPU kernels for its shape."""

import functools
import operator

import jax
from jax import Array

from paceline.maths.trees import materialized

type _Pair = tuple[Array, Array]

_FEW_INPUTS, _FEW_OUTPUTS, _FEW_ROWS = 8, 15, 256


def product(rows: Array, weight: Array) -> Array:
    inputs, outputs = weight.shape
    if 0 < inputs <= _FEW_INPUTS and 1 < len(rows) <= _FEW_ROWS:
        return _shallow_product(rows, weight)
    if 1 < outputs < inputs and (outputs <= _FEW_OUTPUTS or len(rows) > inputs):
        return _narrow_product(rows, weight)
    return rows @ weight


@jax.custom_jvp
def _shallow_product(rows: Array, weight: Array) -> Array:
    """Term by term, it joins the loop of the bias and activation, and needs no kernel."""
    terms = (rows[:, i, None] * weight[None, i] for i in range(len(weight)))
    return functools.reduce(operator.add, terms)


@_shallow_product.defjvp
def _shallow_change(given: _Pair, changes: _Pair) -> _Pair:
    (rows, weight), (rows_change, weight_change) = given, changes
    return _shallow_product(rows, weight), rows_change @ weight + rows @ weight_change


@jax.custom_jvp
def _narrow_product(rows: Array, weight: Array) -> Array:
    return rows @ weight


@_narrow_product.defjvp
def _narrow_change(given: _Pair, changes: _Pair) -> _Pair:
    """Written like this, the weight's gradient is computed transposed.

    Kernels are vectorised along a result's last axis, so a few outputs would leave them mostly
    idle, and they copy their left operand, which is then the smaller one. XLA would fold the
    transposes away if they were not materialized.
    """
    (rows, weight), (rows_change, weight_change) = given, changes
    transposed = materialized(materialized(weight_change.T) @ rows.T)
    return rows @ weight, rows_change @ weight + transposed.T
