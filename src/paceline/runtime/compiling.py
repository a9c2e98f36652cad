"""How the programs that train are compiled."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from paceline.core.stop import COMPILER_THREAD
from paceline.runtime import backend


def compiled(
    function: Callable[..., Any], *arguments: Any, donates_first: bool = False
) -> Callable[..., Any]:
    """A program for these types of arguments."""
    # Activations take half the time on a processor with such vectors. Others ignore it.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if backend.start() == 1:
        # Or each product is still planned as tasks, in an order that is wasteful of the cache.
        options["xla_cpu_multi_thread_eigen"] = False
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    lowered = jax.jit(function, donate_argnums=(0,) * donates_first).lower(*arguments)
    # XLA cannot be interrupted, but a wait for it can.
    helper = ThreadPoolExecutor(1, COMPILER_THREAD)
    program = helper.submit(lowered.compile, options if jax.default_backend() == "cpu" else None)
    helper.shutdown(wait=False)
    return program.result()
