"""The command `python -m benchmarks.races`. It prints a Markdown table."""

import argparse
import math
import sys
from statistics import median

from ..speed.machine import describe_machine
from ..speed.peers import PEERS
from .race import Race, load_races
from .timing import time_paceline, time_peer


def main() -> int:
    races = load_races()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.races",
        description="Compare the time until training reaches a score.",
        epilog="The exit status is 1 if a floor was missed.",
    )
    parser.add_argument("names", nargs="*", metavar="RACE", help=f"{', '.join(races)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5), metavar="S")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - races.keys():
        parser.error(f"unknown race {min(unknown)}; choose from {', '.join(races)}")

    print(f"{describe_machine()}\n")
    print("| Race | Side | Median | Each seed | Ratio | Floor | Goal |\n" + "| --- " * 7 + "|")
    all_hold = True
    for name in arguments.names or races:
        race = races[name]
        times = _run(name, race, list(arguments.seeds))
        ours, *theirs = map(median, times.values())
        ratio = min(*theirs, race.patience) / ours
        bound = "" if math.isfinite(min(theirs)) else "over "
        verdict = [f"{bound}{ratio:.2f}x", f"{race.floor:g}x", f"{race.goal:g}x"]
        for side, seconds in times.items():
            cells = [name, side, _show(median(seconds)), ", ".join(map(_show, seconds)), *verdict]
            print(f"| {' | '.join(cells)} |", flush=True)
            verdict = [""] * 3
        all_hold &= ratio >= race.floor
    return 0 if all_hold else 1


def _run(name: str, race: Race, seeds: list[int]) -> dict[str, list[float]]:
    """The sides alternate. A peer drops out once most of its seeds have failed to arrive."""
    time_paceline(race, seeds[0], "--steps=1")  # fills the compilation cache
    ours: list[float] = []
    theirs: dict[str, list[float]] = {
        f"{PEERS[each.library].title} {each.algorithm.upper()}": [] for each in race.peers
    }
    for seed in seeds:
        ours.append(time_paceline(race, seed))
        for peer, seconds in enumerate(theirs.values()):
            if seconds.count(math.inf) <= len(seeds) // 2:
                seconds.append(time_peer(name, race, peer, seed))
        print(f"{name}: seed {seed} is done", file=sys.stderr)
    return {f"Paceline {race.algorithm.upper()}": ours} | theirs


def _show(seconds: float) -> str:
    return f"{seconds:.1f}" if math.isfinite(seconds) else "-"


if __name__ == "__main__":
    sys.exit(main())
