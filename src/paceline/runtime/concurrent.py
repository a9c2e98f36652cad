"""Two long, independent parts of a compiled program, on a core each.

XLA's threads cannot do this for a small network. Sharing out each product costs more in waking
than it saves, and two loops in one program never overlap, because they share scratch memory.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import eval_jaxpr

from paceline.maths.random import as_plain, from_plain
from paceline.runtime import backend
from paceline.runtime.callback import exchange
from paceline.runtime.compiling import compiled

# Multiplications in the second part that take a few times longer than handing it over.
_WORTH_A_THREAD = 2**24
_helper = ThreadPoolExecutor(1, "paceline-beside")


def together[A, B](first: Callable[[], A], second: Callable[[], B], work: int) -> tuple[A, B]:
    """Traced: `first(), second()`, where the second makes about `work` multiplications.

    The choice does not depend on the cores, so neither do the last bits of the results.
    """
    if work < _WORTH_A_THREAD or backend.start() > 1 or jax.default_backend() != "cpu":
        return first(), second()
    ours, our_shapes = jax.make_jaxpr(first, return_shape=True)()
    theirs, their_shapes = jax.make_jaxpr(second, return_shape=True)()
    given = [as_plain(value) for value in theirs.consts]
    inputs = [np.zeros(value.shape, value.dtype) for value in given]
    outputs = [np.zeros(shape.shape, shape.dtype) for shape in jax.tree.leaves(their_shapes)]
    kinds = [jax.typeof(value).dtype for value in theirs.consts]
    there = jax.sharding.make_single_device_sharding(backend.second_processor())
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there) for x in inputs]
    program = compiled(
        lambda values: eval_jaxpr(theirs.jaxpr, [*map(from_plain, values, kinds, strict=True)]),
        shapes,
    )
    under_way: list[Future[None]] = []

    def work_through() -> None:
        for slot, value in zip(outputs, program(inputs), strict=True):
            slot[...] = value

    def start() -> None:
        under_way.append(_helper.submit(work_through))

    # XLA orders by data alone, so the first part takes from the start, and gives to the end.
    (zero,) = exchange(start, given, inputs, [np.zeros((), np.int32)])
    results = jax.lax.cond(
        zero == 0, lambda: eval_jaxpr(ours.jaxpr, ours.consts), lambda: _blank(ours.out_avals)
    )
    ending = [results[0].ravel()[:1]]
    slot = [np.zeros(ending[0].shape, ending[0].dtype)]
    fetched = exchange(lambda: under_way.pop().result(), ending, slot, outputs)
    return _nested(our_shapes, results), _nested(their_shapes, fetched)


def _blank(shapes: Any) -> list[Any]:
    return [jnp.zeros(shape.shape, shape.dtype) for shape in shapes]


def _nested(shapes: Any, leaves: list[Any]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)
