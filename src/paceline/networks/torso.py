"""The part of a network that every algorithm has in common: an encoder, then memory."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
from gymnasium import Space
from jax import Array

from paceline.core.settings import Settings, Size, setting
from paceline.core.types import TimeStep
from paceline.maths.trees import index
from paceline.networks.encoder import Encoder
from paceline.networks.layers import MLP, Activation
from paceline.networks.memory import CELLS, Cell, MemoryKind, remember


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    hidden: tuple[Size, ...] = setting((64, 64), "widths of the hidden layers")
    activation: Activation = setting("tanh", "nonlinearity of the hidden layers")
    memory: MemoryKind | None = setting(None, "recurrent memory: lstm, gru or none")
    memory_size: Size = setting(64, "width of the memory")
    history: Size = setting(1, "recent observations that are seen together")
    encoder: Any = setting(None, "your own Equinox encoder, built as encoder(space, key)")

    def build_encoder(self, space: Space, key: Array) -> Encoder:
        return Encoder(space, self.history, self.encoder, key)

    def build_cell(self, inputs: int, key: Array) -> Cell | None:
        return None if self.memory is None else CELLS[self.memory](inputs, self.memory_size, key)

    def build_torso(self, space: Space, key: Array) -> Torso:
        encoder_key, cell_key = jax.random.split(key)
        encoder = self.build_encoder(space, encoder_key)
        return Torso(encoder, self.build_cell(encoder.width, cell_key))

    def build_mlp(self, inputs: int, outputs: int, key: Array, **options: Any) -> MLP:
        return MLP((inputs, *self.hidden, outputs), self.activation, key, **options)


class Torso(eqx.Module):
    """Turns rows into features. Without a cell, the memory is None throughout."""

    encoder: Encoder
    cell: Cell | None

    @property
    def width(self) -> int:
        return (self.cell or self.encoder).width

    def begin(self, lanes: int) -> Array | None:
        return None if self.cell is None else self.cell.begin(lanes)

    def unroll(self, memory: Any, steps: TimeStep) -> tuple[Any, Array]:
        """The memory after time-major rows, and the features of each."""
        return remember(self.cell, memory, self.encoder(steps.observation), steps.first)

    def step(self, memory: Any, step: TimeStep) -> tuple[Any, Array]:
        memory, features = self.unroll(memory, index(step, None))
        return memory, features[0]
