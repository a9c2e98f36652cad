"""Seeing what an environment really returns, before training converts it."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym


class Tap:
    """Stands in for an environment, and notes what its calls return and how long they take."""

    env: Any

    def __init__(self, env: Any) -> None:
        self.env = env
        self.seconds: dict[str, list[float]] = {"reset": [], "step": []}
        self.outcome: Any = None  # of the latest call

    def reset(self, **arguments: Any) -> Any:
        return self._timed("reset", lambda: self.env.reset(**arguments))

    def step(self, action: Any) -> Any:
        return self._timed("step", lambda: self.env.step(action))

    def _timed(self, name: str, call: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        self.outcome = call()
        self.seconds[name].append(time.perf_counter() - started)
        return self.outcome


class VectorTap(Tap):
    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)


class SingleTap(Tap, gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        gym.Wrapper.__init__(self, env)
        Tap.__init__(self, env)
