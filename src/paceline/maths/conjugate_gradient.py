"""Solving A x = b when A is known only through its products with vectors."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array


def conjugate_gradient(product: Callable[[Array], Array], b: Array, steps: int) -> Array:
    """`steps` iterations from x = 0, for a positive definite A (Hestenes and Stiefel 1952).

    `jax.scipy`'s version spends one more product, and compiles it twice, on its starting residual.
    """

    def iterate(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        x, residual, direction = state
        pushed = product(direction)
        length = _ratio(residual @ residual, direction @ pushed)
        remaining = residual - length * pushed
        turn = _ratio(remaining @ remaining, residual @ residual)
        return x + length * direction, remaining, remaining + turn * direction

    return jax.lax.fori_loop(0, steps, iterate, (jnp.zeros_like(b), b, b))[0]


def _ratio(top: Array, bottom: Array) -> Array:
    """Both reach 0 once the solution is exact, and then x must stay where it is."""
    return jnp.where(bottom > 1e-30, top / bottom, 0)
