"""Starting XLA with a number of threads that suits the network."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jax._src import xla_bridge  # no public function tells whether the backend has started

from paceline.core.machine import usable_cores, usable_memory
from paceline.runtime import cache

_THREADS_VARIABLE = "PJRT_NPROC"
# Multiplications in one layer's product that keep a thread busy for longer than it takes to wake.
_WORK_PER_THREAD = 2**22

_threads: int | None = None


def choose_threads(work: int | None, spare_cores: int = 0) -> int:
    """From the largest product in a gradient step, or None if it is large but unknown.

    Never from timings or from the number of workers: threads change the last bits of results.
    """
    cores = max(1, usable_cores() - spare_cores)
    return cores if work is None else max(1, min(cores, work // _WORK_PER_THREAD))


def start(threads: int | None = None) -> int:
    """Start the backend, unless it has started. Returns the number of threads that it has."""
    global _threads
    if _threads is None:
        if _THREADS_VARIABLE in os.environ or xla_bridge.backends_are_initialized():
            _start_client()
            _threads = int(os.environ.get(_THREADS_VARIABLE, usable_cores()))
        else:
            threads = threads or usable_cores()
            with _asking_for(threads):
                _start_client()
            _threads = threads
        cache.enable(_threads)
    return _threads


@functools.cache
def second_processor() -> Any:
    """A CPU device with a thread of its own. A program may wait for one that runs there."""
    with _asking_for(1):
        return xla_bridge.make_cpu_client().devices()[0]


@contextmanager
def _asking_for(threads: int) -> Iterator[None]:
    before = os.environ.get(_THREADS_VARIABLE)
    os.environ[_THREADS_VARIABLE] = str(threads)
    try:
        yield
    finally:
        del os.environ[_THREADS_VARIABLE]
        os.environ.update({} if before is None else {_THREADS_VARIABLE: before})


def _start_client() -> None:
    # Programs then run on the thread that calls them. Through XLA's queue, a small one would take
    # twice as long, and an action would wait behind an update.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.devices()


def free_memory() -> int:
    """Bytes left on the device that training runs on."""
    stats = jax.devices()[0].memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats else usable_memory()
