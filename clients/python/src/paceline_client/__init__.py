"""Connects a simulator to `paceline serve`."""

from paceline_client.client import Client, Step
from paceline_client.errors import Refused, RunOver
from paceline_client.gymnasium_env import play

__all__ = ["Client", "Refused", "RunOver", "Step", "play"]
