"""A shop that decides each morning how many crates of one product to order."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

DAYS = 56
CRATE, MOST_CRATES = 5, 8  # units in a crate, and crates in an order
CAPACITY = 70  # units, in the shop and on their way to it
DAILY_DEMAND = (4, 4, 5, 6, 10, 14, 7)  # the means, from Monday to Sunday
SUNDAY = 6
PRICE, UNIT_COST, DELIVERY_COST, NIGHTLY_COST = 3.0, 2.0, 6.0, 0.1

Observation = dict[str, Any]


class Inventory(gym.Env):
    """The reward is the day's profit. A customer who finds the shelf empty does not come back."""

    def __init__(self, lead_time: int = 2) -> None:
        # All chance comes from `np_random`, and `reset` forgets the episode before. So a run can
        # be resumed in the middle of an episode, by playing that episode's actions again.
        self.metadata = {"replayable": True}
        self.lead_time = lead_time
        self.action_space = Discrete(MOST_CRATES + 1)
        self.observation_space = Dict(
            stock=Box(0, CAPACITY, (1,)),
            on_order=Box(0, CRATE * MOST_CRATES, (lead_time,)),  # by the night that it arrives
            weekday=Discrete(7),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.stock, self.on_order = int(self.np_random.integers(10, 30)), [0] * self.lead_time
        self.day = self.demanded = self.sold = self.deliveries = 0
        return self._observe(), {"action_mask": self._allowed()}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict]:
        ordered = CRATE * int(action)
        demand = int(self.np_random.poisson(DAILY_DEMAND[self.day % 7]))
        sold = min(demand, self.stock)
        self.stock -= sold
        # Goods are charged for as they sell, so what is left on the last day is no loss.
        profit = (PRICE - UNIT_COST) * sold - NIGHTLY_COST * self.stock
        profit -= DELIVERY_COST * (ordered > 0)
        self.on_order.append(ordered)
        self.stock += self.on_order.pop(0)

        self.day += 1
        self.demanded += demand
        self.sold += sold
        self.deliveries += ordered > 0
        info: dict[str, Any] = {"action_mask": self._allowed()}
        truncated = self.day == DAYS  # not terminated: the shop would have stayed open
        if truncated:  # the numbers in an episode's last info are logged
            fill_rate = self.sold / max(self.demanded, 1)
            info |= {"fill_rate": fill_rate, "deliveries": self.deliveries}
            info["is_success"] = fill_rate >= 0.85
        return self._observe(), profit, False, truncated, info

    def _observe(self) -> Observation:
        return {
            "stock": np.array([self.stock], np.float32),
            "on_order": np.array(self.on_order, np.float32),
            "weekday": self.day % 7,
        }

    def _allowed(self) -> np.ndarray:
        """An order must fit, and the supplier is shut on Sundays."""
        room = 0 if self.day % 7 == SUNDAY else CAPACITY - self.stock - sum(self.on_order)
        return CRATE * np.arange(MOST_CRATES + 1) <= room
