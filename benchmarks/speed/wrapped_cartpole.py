"""CartPole as a user's own file, which Paceline cannot recognise as a Gymnasium built-in."""

from typing import Any

import gymnasium as gym


class PassThrough(gym.Wrapper[Any, Any, Any, Any]):
    """Changes nothing, so any loss of speed comes from how Paceline runs unknown code."""


def make() -> gym.Env[Any, Any]:
    """Return CartPole inside a wrapper of the user's."""
    return PassThrough(gym.make("CartPole-v1"))
