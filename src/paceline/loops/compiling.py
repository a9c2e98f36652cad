"""How loops are compiled."""

from collections.abc import Callable
from typing import Any

import jax


def compile_loop(loop: Callable[..., Any], threads: int, *arguments: Any) -> Callable[..., Any]:
    """A program for these types of arguments, which may overwrite the first."""
    # Activations take half the time on a processor with such vectors. Others ignore it.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if threads == 1:
        # Or each product is still planned as tasks, in an order that is wasteful of the cache.
        options["xla_cpu_multi_thread_eigen"] = False
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    on_cpu = jax.default_backend() == "cpu"
    return jax.jit(loop, donate_argnums=0).lower(*arguments).compile(options if on_cpu else None)
