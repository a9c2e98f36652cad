"""Calling Python from inside a compiled loop."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.experimental import io_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir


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
    shapes = tuple(ShapedArray(array.shape, array.dtype) for array in outputs)
    slots, answers = list(enumerate(inputs)), list(enumerate(outputs, len(inputs)))

    # This runs in every step, where `zip` and `np.asarray` would double its cost.
    def in_place(context: object, *buffers: Any) -> None:
        _ = _thread_state.reference
        for i, slot in slots:
            slot[...] = buffers[i].__array__()
        function()
        for i, answer in answers:
            buffers[i].__array__()[...] = answer

    def by_copy(*given: object) -> list[np.ndarray]:
        results = [np.empty_like(array) for array in outputs]
        in_place(None, *given, *results)
        return results

    if _buffers_are_host_memory():  # twenty times cheaper than io_callback
        return _call_in_place.bind(*values, function=in_place, shapes=shapes)
    return list(io_callback(by_copy, shapes, *values))


def _lower(context: mlir.LoweringRuleContext, *values: Any, function: Any, shapes: Any) -> Any:
    """As JAX's `buffer_callback`, less the nesting of arguments, which costs more than the call."""
    context.module_context.add_host_callback(function)
    index = np.uint64(len(context.module_context.host_callbacks) - 1)
    rule = jax.ffi.ffi_lowering("xla_buffer_python_cpu_callback", has_side_effect=True)
    return rule(context, *values, index=index)


_call_in_place = Primitive("call_in_place")
_call_in_place.multiple_results = True
_call_in_place.def_abstract_eval(lambda *_, function, shapes: shapes)
mlir.register_lowering(_call_in_place, _lower)


def _buffers_are_host_memory() -> bool:
    return jax.default_backend() == "cpu"
