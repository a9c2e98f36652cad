"""Recurrent cells. Memory is cleared on the first row of an episode, and nowhere else."""

from abc import abstractmethod
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from paceline.maths.trees import zero_where
from paceline.networks.layers import Dense

type MemoryKind = Literal["lstm", "gru"]


class Cell(eqx.Module):
    """`width` is the size of the output. The memory is one array per lane."""

    from_input: eqx.AbstractVar[Dense]
    width: eqx.AbstractVar[int]

    @abstractmethod
    def begin(self, lanes: int) -> Array: ...

    @abstractmethod
    def advance(self, memory: Array, projected: Array) -> tuple[Array, Array]:
        """The new memory and the output, given an input that has passed `from_input`."""

    def __call__(self, memory: Array, inputs: Array, first: Array) -> tuple[Array, Array]:
        """Run over time-major rows. Returns the memory after them, and every row's output."""

        def row(memory: Array, data: tuple[Array, Array]) -> tuple[Array, Array]:
            projected, starts = data
            return self.advance(zero_where(starts, memory), projected)

        # One large product for all inputs leaves only the recurrent one inside the loop.
        rows = (self.from_input(inputs), first)
        return jax.lax.scan(row, memory, rows, unroll=len(first) == 1)


class LSTM(Cell):
    """Hochreiter and Schmidhuber 1997, with a forget gate that starts open."""

    from_input: Dense
    recurrent: Array
    width: int = eqx.field(static=True)

    def __init__(self, inputs: int, width: int, key: Array) -> None:
        input_key, recurrent_key = jax.random.split(key)
        self.from_input = Dense(inputs, 4 * width, input_key, gain=_gain(inputs, 4 * width))
        self.recurrent = jax.nn.initializers.orthogonal()(recurrent_key, (width, 4 * width))
        self.width = width

    def begin(self, lanes: int) -> Array:
        return jnp.zeros((lanes, 2 * self.width))

    def advance(self, memory: Array, projected: Array) -> tuple[Array, Array]:
        hidden, cell = jnp.split(memory, 2, axis=-1)
        write, forget, read, candidate = jnp.split(projected + hidden @ self.recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(read) * jnp.tanh(cell)
        return jnp.concatenate([hidden, cell], axis=-1), hidden


class GRU(Cell):
    """Cho et al. 2014, with the reset gate applied after the recurrent product."""

    from_input: Dense
    recurrent: Array
    width: int = eqx.field(static=True)

    def __init__(self, inputs: int, width: int, key: Array) -> None:
        input_key, recurrent_key = jax.random.split(key)
        self.from_input = Dense(inputs, 3 * width, input_key, gain=_gain(inputs, 3 * width))
        self.recurrent = jax.nn.initializers.orthogonal()(recurrent_key, (width, 3 * width))
        self.width = width

    def begin(self, lanes: int) -> Array:
        return jnp.zeros((lanes, self.width))

    def advance(self, memory: Array, projected: Array) -> tuple[Array, Array]:
        new, old = jnp.split(projected, 3, axis=-1), jnp.split(memory @ self.recurrent, 3, axis=-1)
        reset, keep = jax.nn.sigmoid(new[0] + old[0]), jax.nn.sigmoid(new[1] + old[1] + 1)
        hidden = keep * memory + (1 - keep) * jnp.tanh(new[2] + reset * old[2])
        return hidden, hidden


CELLS: dict[MemoryKind, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}


def remember(cell: Cell | None, memory: Any, inputs: Array, first: Array) -> tuple[Any, Array]:
    """Run a cell over time-major rows. Without one, the inputs pass through."""
    return (None, inputs) if cell is None else cell(memory, inputs, first)


def _gain(inputs: int, outputs: int) -> float:
    """Keeps gates responsive to a narrow input, which an orthogonal matrix would spread thin."""
    return max(1.0, 0.5 * (outputs / inputs) ** 0.5)
