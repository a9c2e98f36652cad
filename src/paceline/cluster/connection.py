"""Starting a private Ray, or joining a cluster."""

import importlib
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

from paceline.cluster.settings import LOCAL
from paceline.core.errors import UsageError, missing_extra
from paceline.core.machine import usable_cores

_SECONDS_TO_ANSWER = 10


@contextmanager
def connected(address: str, members: int) -> Iterator[None]:
    """A connection that the program has made already is used, and left open."""
    try:
        import ray
    except ModuleNotFoundError:
        raise missing_extra("--ray", "ray") from None
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        stack.enter_context(_without_uv_upload())
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == LOCAL:
            stack.enter_context(_private())
            options |= {"include_dashboard": False, "num_cpus": max(members, usable_cores())}
        elif address != "auto":
            _check_answers(address)
        stack.callback(ray.shutdown)
        with _signal_handler_kept(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"os\.fork")  # JAX's, though each child execs at once
            try:
                ray.init(address, **options)
            except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
                raise UsageError(f"Cannot join Ray at {address}: {error}") from None
        yield


@contextmanager
def _private() -> Iterator[None]:
    """On loopback, behind a token of its own. Ray has no public option for most of this."""
    from ray._private import node, ray_constants, services

    native = importlib.import_module("ray._raylet")

    def reread_variables() -> None:
        native.Config.initialize("")
        native.AuthenticationTokenLoader.instance().reset_cache()

    variables = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    }
    with ExitStack() as stack:
        stack.callback(reread_variables)
        stack.enter_context(patch.dict(os.environ, variables))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # With the dashboard and statistics off, that process still asks the clouds' metadata
        # addresses where it is running.
        stack.enter_context(patch.object(node.Node, "start_api_server"))
        if sys.platform == "linux":  # where they die with this process all the same
            # A signal to the group is for the run, which ends sooner if Ray is still there.
            apart = partial(subprocess.Popen, start_new_session=True)
            stack.enter_context(patch.object(services, "ConsolePopen", apart))
        reread_variables()
        yield


def _without_uv_upload() -> AbstractContextManager:
    """Under `uv run`, Ray would send the whole working folder, and have uv install it again."""
    from ray._private import ray_constants

    switch = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
    return nullcontext() if switch in os.environ else patch.object(ray_constants, switch, False)


@contextmanager
def _signal_handler_kept() -> Iterator[None]:
    """Ray's would end the process before the run is saved."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _check_answers(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal():
        raise UsageError(f"--ray is local, auto or the head's HOST:PORT, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_ANSWER).close()
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot join Ray at {address}: {error}.") from None
