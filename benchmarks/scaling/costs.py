"""The time that the learner's own thread spends on each part of a round."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import paceline as pl
from paceline.cluster import drivers
from paceline.cluster.fleet import Fleet
from paceline.streams.columns import Columns

PPO = {"rollout": 128, "batch_size": 512, "epochs": 4}
# For each: the environment, copies for each actor, the settings, and the updates to time.
WORKLOADS = {
    "CartPole, 64x64": ("CartPole-v1", 16, PPO, 200),
    "HalfCheetah, 256x256": ("HalfCheetah-v5", 16, PPO | {"hidden": [256, 256]}, 30),
    "Pong, Nature CNN": ("ALE/Pong-v5", 2, {"rollout": 128, "epochs": 4, "hidden": []}, 6),
}
PARTS = {
    "pack": (drivers.ActorDriver, "_order"),
    "send": (Fleet, "call"),
    "fetch": (Fleet, "_take"),
    "join": (Columns, "add_columns"),
    "learn": (Columns, "learn"),
}


def measure(env: str, envs: int, settings: dict[str, Any], updates: int) -> dict[str, float]:
    """Median milliseconds, with one actor, so that nothing else runs meanwhile."""
    times = defaultdict[str, list[float]](list)

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = method(*arguments)
            is_interim = (name == "fetch" and result is None) or (name, len(arguments)) == (
                "send",
                2,
            )
            if not is_interim:
                times[name].append(1000 * (time.perf_counter() - started))
            return result

        return wrapper

    with ExitStack() as stack:
        for name, (owner, method) in PARTS.items():
            stack.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        options: dict[str, Any] = {"ray": "local", "actors": 1, "envs": envs, "preset": "none"}
        steps = updates * envs * settings["rollout"]
        pl.train(env, steps=steps, settings=settings, save=False, quiet=True, **options)
    return {name: statistics.median(values) for name, values in times.items()}


def print_table() -> None:
    print("| Workload | Rows | Pack weights | Send them | Take an unroll | Learn from it |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, (env, envs, settings, updates) in WORKLOADS.items():
        ms = measure(env, envs, settings, updates)
        cells = (ms["pack"], ms["send"], ms["fetch"] + ms["join"], ms["learn"])
        rows = envs * settings["rollout"]
        print(f"| {name} | {rows:,} | {' | '.join(f'{x:.2f} ms' for x in cells)} |", flush=True)
