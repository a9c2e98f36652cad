"""Calling Python from inside a compiled loop. The one place that uses this experimental API."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import io_callback
from jax.experimental.buffer_callback import buffer_callback


class _KeptThreadState(threading.local):
    """Set up once on each thread that uses it.

    Python would build a thread state for each call from one of XLA's threads and then tear it down,
    which costs as much as two CartPole steps. Holding one more reference keeps it.
    """

    def __init__(self) -> None:
        self.reference = ctypes.pythonapi.PyGILState_Ensure()


_thread_state = _KeptThreadState()


def exchange(
    function: Callable[[], None],
    values: Sequence[Array],
    inputs: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
) -> list[Array]:
    """Traced: copy `values` into `inputs`, call `function`, and return copies of `outputs`.

    `function` may be called on any thread. It must not raise, or the program's state is lost.
    """
    shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in outputs]
    slots, answers = list(enumerate(inputs)), list(enumerate(outputs))

    # This runs in every step, where `zip` and `np.asarray` would double its cost.
    def in_place(context: object, results: Sequence[Any], *given: Any) -> None:
        _ = _thread_state.reference
        for i, slot in slots:
            slot[...] = given[i].__array__()
        function()
        for i, answer in answers:
            results[i].__array__()[...] = answer

    def by_copy(*given: object) -> list[np.ndarray]:
        results = [np.empty_like(array) for array in outputs]
        in_place(None, results, *given)
        return results

    if _buffers_are_host_memory():  # ten times cheaper than io_callback
        return buffer_callback(in_place, shapes, has_side_effect=True)(*values)
    return io_callback(by_copy, shapes, *values)


def _buffers_are_host_memory() -> bool:
    return jax.default_backend() == "cpu"
