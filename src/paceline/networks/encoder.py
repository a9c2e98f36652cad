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
        self.axes, self.brightest = axes, _brightest(leaf)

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
    brightest: tuple[float | None, ...] = eqx.field(static=True)  # None for a leaf of indices

    def __init__(self, module: Callable[[PyTree], Array], space: Space) -> None:
        self.brightest = tuple(
            None if _holds_indices(leaf) else _brightest(leaf) for _, leaf in spaces.leaves(space)
        )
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
        leaves, structure = jax.tree.flatten(observations)
        pairs = zip(leaves, self.brightest, strict=True)
        given = [x if full is None else x.astype(jnp.float32) / full for x, full in pairs]
        return Flatten()(jax.vmap(module)(jax.tree.unflatten(structure, given)))


class Encoder(eqx.Module):
    body: Standard | Custom
    rank: int = eqx.field(static=True)  # the axes of one observation's first leaf
    width: int = eqx.field(static=True)

    def __init__(
        self, space: Space, history: int, custom: Callable[..., Any] | None, key: Array
    ) -> None:
        seen = space if history == 1 else batch_space(space, history)
        if custom is None:
            self.body = Standard(space, history, key)
        else:
            self.body = Custom(custom(seen, as_default_key(key)), space)

        frames = () if history == 1 else (history,)
        leaves = [leaf for _, leaf in spaces.leaves(space)]
        shapes = [(*frames, *spaces.shape_of(leaf)) for leaf in leaves]
        self.rank = len(shapes[0])
        examples = (
            jax.ShapeDtypeStruct((1, *shape), np.int32 if _holds_indices(leaf) else np.float32)
            for shape, leaf in zip(shapes, leaves, strict=True)
        )
        features = jax.eval_shape(lambda b, x: b(x), self.body, spaces.assemble(space, examples))
        self.width = features.shape[-1]

    def __call__(self, observations: PyTree) -> Array:
        """Encode observations that have any number of batch axes."""
        first = jax.tree.leaves(observations)[0]
        batch = first.shape[: first.ndim - self.rank]
        rows = jax.tree.map(
            lambda leaf: leaf.reshape(math.prod(batch), *leaf.shape[len(batch) :]), observations
        )
        return self.body(rows).reshape(*batch, self.width)


def _part_for(leaf: spaces.Leaf, history: int, key: Array) -> Flatten | OneHot | Image:
    if _holds_indices(leaf):
        starts, counts = spaces.choices(leaf)
        return OneHot(tuple(starts.tolist()), tuple(counts.tolist()))
    if isinstance(leaf, Box) and (axes := spaces.image_axes(leaf)):
        return Image(leaf, axes, history, key)
    return Flatten()


def _holds_indices(leaf: spaces.Leaf) -> bool:
    return isinstance(leaf, Discrete | MultiDiscrete)


def _brightest(leaf: spaces.Leaf) -> float:
    """What a full pixel reads, or 1 if the leaf has no pixels."""
    if isinstance(leaf, Box) and spaces.is_pixels(leaf):
        return max(float(leaf.high.max()), 1.0)
    return 1.0
