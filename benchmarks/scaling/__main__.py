"""The command `python -m benchmarks.scaling`, on a private Ray."""

import statistics
import sys
from typing import Any

import paceline as pl
from paceline.cluster.connection import connected

from ..speed.runners.stopwatch import Stopwatch
from . import costs
from .sleepy import Sleepy

ACTORS, FLOOR, ROUNDS = 8, 6.5, 3


def steps_per_second(actors: int) -> float:
    stopwatch = Stopwatch(seconds=5, warmup_steps=0)
    options: dict[str, Any] = {"ray": "local", "actors": actors, "envs": actors, "report_every": 1}
    pl.train(
        Sleepy,
        steps=10**9,
        callback=lambda metrics: stopwatch.keep_going(metrics["steps"]),
        save=False,
        quiet=True,
        **options,
    )
    assert stopwatch.measured is not None
    return stopwatch.measured.steps / stopwatch.measured.seconds


def main() -> int:
    with connected("local", ACTORS):
        rounds = [(steps_per_second(1), steps_per_second(ACTORS)) for _ in range(ROUNDS)]
        ratios = [many / one for one, many in rounds]
        one, many = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"PPO at 10 ms a step: {one:.0f} steps/s with one actor and {many:.0f} with {ACTORS}, "
            f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})\n"
        )
        costs.print_table()
    return 0 if statistics.median(ratios) >= FLOOR else 1


if __name__ == "__main__":
    sys.exit(main())
