"""From an observation of any supported space to one vector of features."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector.utils import batch_space
from jax import Array

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.types import PyTree
from paceline.core.user_code import code_name
from paceline.maths.random import as_default_key
from paceline.networks.cnn import CNN


class Flatten(eqx.Module):
    def __call__(self, values: Array) -> Array:
        return values.reshape(len(values), -1).astype(jnp.float32)


class OneHot(eqx.Module):
    starts: tuple[int, ...] = eqx.field(static=True)
    counts: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, values: Array) -> Array:
        entries = values.reshape(len(values), -1, len(self.counts))
        wanted = [s + i for s, n in zip(self.starts, self.counts, strict=True) for i in range(n)]
        repeated = entries[..., np.repeat(np.arange(len(self.counts)), self.counts)]
        return Flatten()(repeated == np.array(wanted, np.int32)[None, None])


class Image(eqx.Module):
    """A CNN for which every axis but height and width, frame history included, is channels."""

    cnn: CNN
    axes: tuple[int, int] = eqx.field(static=True)
    brightest: float = eqx.field(static=True)

    def __init__(self, leaf: Box, axes: tuple[int, int], history: int, key: Array) -> None:
        height, width = (leaf.shape[axis] for axis in axes)
        self.cnn = CNN(height, width, history * math.prod(leaf.shape) // (height * width), key)
        self.axes, self.brightest = axes, _brightest(leaf) or 1.0

    def __call__(self, values: Array) -> Array:
        return self.cnn(values, self._as_images)

    def _as_images(self, values: Array) -> Array:
        images = jnp.moveaxis(values, self.axes, (1, 2)).astype(jnp.float32) / self.brightest
        return images.reshape(*images.shape[:3], -1)


class Standard(eqx.Module):
    """Encodes each leaf in the way that suits it, and joins the results."""

    parts: tuple[Flatten | OneHot | Image, ...]

    def __init__(self, space: Space, history: int, key: Array) -> None:
        self.parts = tuple(
            _part_for(leaf, history, jax.random.fold_in(key, i))
            for i, (_, leaf) in enumerate(spaces.leaves(space))
        )

    def __call__(self, observations: PyTree) -> Array:
        pairs = zip(self.parts, jax.tree.leaves(observations), strict=True)
        return jnp.concatenate([part(values) for part, values in pairs], axis=-1)


class Custom(eqx.Module):
    """A user's Equinox module, split so that its float arrays are the only leaves."""

    arrays: PyTree
    rest: tuple[Any, ...] = eqx.field(static=True)
    structure: Any = eqx.field(static=True)

    def __init__(self, module: Callable[[PyTree], Array]) -> None:
        self.arrays, rest = eqx.partition(module, eqx.is_inexact_array)
        leaves, self.structure = jax.tree.flatten(rest)
        if any(eqx.is_array(leaf) for leaf in leaves):
            raise UsageError(
                f"The encoder {code_name(module)} holds an array that is not floating point, so "
                "it cannot be trained. Hold it as a tuple in a static field instead."
            )
        self.rest = tuple(leaves)

    def __call__(self, observations: PyTree) -> Array:
        module = eqx.combine(self.arrays, jax.tree.unflatten(self.structure, self.rest))
        return Flatten()(jax.vmap(module)(observations))


class Encoder(eqx.Module):
    body: Standard | Custom
    # For each leaf: the number of axes of one observation, and what a full pixel reads. An
    # `Image` takes its leaf as it is stored, and converts a part at a time.
    ranks: tuple[int, ...] = eqx.field(static=True)
    brightest: tuple[float | None, ...] = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(
        self, space: Space, history: int, custom: Callable[..., Any] | None, key: Array
    ) -> None:
        seen = space if history == 1 else batch_space(space, history)
        if custom is None:
            self.body = Standard(space, history, key)
        else:
            self.body = Custom(custom(seen, as_default_key(key)))

        frames = () if history == 1 else (history,)
        leaves = [leaf for _, leaf in spaces.leaves(space)]
        shapes = [(*frames, *spaces.shape_of(leaf)) for leaf in leaves]
        self.ranks = tuple(len(shape) for shape in shapes)
        self.brightest = tuple(
            None if custom is None and _is_image(leaf) else _brightest(leaf) for leaf in leaves
        )
        examples = (
            jax.ShapeDtypeStruct((1, *shape), _input_dtype(leaf))
            for shape, leaf in zip(shapes, leaves, strict=True)
        )
        features = jax.eval_shape(lambda b, x: b(x), self.body, spaces.assemble(space, examples))
        self.width = features.shape[-1]

    def __call__(self, observations: PyTree) -> Array:
        """Encode observations that have any number of batch axes."""
        leaves, structure = jax.tree.flatten(observations)
        batch = leaves[0].shape[: leaves[0].ndim - self.ranks[0]]
        rows = []
        for leaf, brightest in zip(leaves, self.brightest, strict=True):
            merged = leaf.reshape(math.prod(batch), *leaf.shape[len(batch) :])
            rows.append(merged if brightest is None else merged.astype(jnp.float32) / brightest)
        return self.body(jax.tree.unflatten(structure, rows)).reshape(*batch, self.width)


def _part_for(leaf: spaces.Leaf, history: int, key: Array) -> Flatten | OneHot | Image:
    if isinstance(leaf, Discrete | MultiDiscrete):
        starts, counts = spaces.choices(leaf)
        return OneHot(tuple(starts.tolist()), tuple(counts.tolist()))
    if isinstance(leaf, Box) and (axes := spaces.image_axes(leaf)):
        return Image(leaf, axes, history, key)
    return Flatten()


def _is_image(leaf: spaces.Leaf) -> bool:
    return isinstance(leaf, Box) and bool(spaces.image_axes(leaf))


def _brightest(leaf: spaces.Leaf) -> float | None:
    """What to divide a leaf by on its way to float32, or None if it holds indices."""
    if isinstance(leaf, Discrete | MultiDiscrete):
        return None
    return (
        max(float(leaf.high.max()), 1.0)
        if isinstance(leaf, Box) and spaces.is_pixels(leaf)
        else 1.0
    )


def _input_dtype(leaf: spaces.Leaf) -> type:
    return np.int32 if _brightest(leaf) is None else np.float32
