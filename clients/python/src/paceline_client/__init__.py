"""Connects a simulator to `paceline serve`, and runs policies from `paceline export`."""

import importlib
from typing import TYPE_CHECKING, Any

from paceline_client.errors import Refused, RunOver
from paceline_client.policy import Policy, load

if TYPE_CHECKING:
    from paceline_client.client import Client, Step
    from paceline_client.gymnasium_env import play
else:
    # Imported on first use, so that `load` works where NumPy is all there is.
    _HOMES = {"Client": "client", "Step": "client", "play": "gymnasium_env"}

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'paceline_client' has no attribute {name!r}")
        return getattr(importlib.import_module(f"paceline_client.{_HOMES[name]}"), name)


__all__ = ["Client", "Policy", "Refused", "RunOver", "Step", "load", "play"]
