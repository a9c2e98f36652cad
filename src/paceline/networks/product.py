"""A layer's matrix product, with a gradient that suits XLA's CPU kernels."""

import jax
from jax import Array
from jax.lax import optimization_barrier


def product(rows: Array, weight: Array) -> Array:
    inputs, outputs = weight.shape
    return _narrow_product(rows, weight) if 1 < outputs < min(inputs, 16) else rows @ weight


@jax.custom_jvp
def _narrow_product(rows: Array, weight: Array) -> Array:
    return rows @ weight


@_narrow_product.defjvp
def _derivative(given: tuple[Array, Array], changes: tuple[Array, Array]) -> tuple[Array, Array]:
    """Kernels are vectorised along a result's last axis, so a few outputs leave them mostly idle.

    Written like this, the weight's gradient is computed transposed, some four times faster. The
    barriers keep XLA from folding the transposes away.
    """
    (rows, weight), (rows_change, weight_change) = given, changes
    transposed = optimization_barrier(optimization_barrier(weight_change.T) @ rows.T)
    return rows @ weight, rows_change @ weight + transposed.T
