"""An environment that only waits, so that two cores can stand in for many."""

import time
from typing import Any

import gymnasium as gym


class Sleepy(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self) -> None:
        super().__init__(gym.make("CartPole-v1"))

    def step(self, action: Any) -> Any:
        time.sleep(0.01)
        return super().step(action)
