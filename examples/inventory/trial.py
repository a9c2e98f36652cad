"""Trying a policy on the same customers as every other."""

from statistics import fmean
from typing import Any

from env import Inventory


def play(policy: Any, seed: int) -> tuple[list[int], float, dict]:
    """One episode's orders, its profit and its last info."""
    env, memory, orders, profit, ended = Inventory(), None, [], 0.0, False
    observation, info = env.reset(seed=seed)
    while not ended:
        action, memory = policy.act(observation, memory, mask=info["action_mask"])
        observation, reward, terminated, truncated, info = env.step(action)
        orders.append(int(action))
        profit, ended = profit + reward, terminated or truncated
    return orders, profit, info


def report(name: str, policy: Any) -> None:
    _, profits, infos = zip(*(play(policy, seed) for seed in range(100)), strict=True)
    fill_rate = fmean(info["fill_rate"] for info in infos)
    print(f"{name}: profit {fmean(profits):.1f}, fill rate {fill_rate:.0%}")
