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
        ratio = min(theirs) / ours
        verdict = [f"{ratio:.2f}x", f"{race.floor:g}x", f"{race.goal:g}x"]
        for side, seconds in times.items():
            cells = [name, side, _show(median(seconds)), ", ".join(map(_show, seconds)), *verdict]
            print(f"| {' | '.join(cells)} |", flush=True)
            verdict = [""] * 3
        all_hold &= ratio >= race.floor
    return 0 if all_hold else 1


def _run(name: str, race: Race, seeds: list[int]) -> dict[str, list[float]]:
    """Paceline and the first peer alternate. Another runs only while it might still be faster."""
    time_paceline(race, seeds[0], "--steps=1")  # fills the compilation cache
    pairs = [(time_paceline(race, seed), time_peer(name, race, 0, seed)) for seed in seeds]
    ours, first = map(list, zip(*pairs, strict=True))
    sides = [ours, first]
    limit = median(first) if math.isfinite(median(first)) else None
    for peer in range(1, len(race.peers)):
        sides.append(seconds := [])
        for seed in seeds:
            if seconds.count(math.inf) <= len(seeds) // 2:
                seconds.append(time_peer(name, race, peer, seed, limit))
    peers = [f"{PEERS[each.library].title} {each.algorithm.upper()}" for each in race.peers]
    return dict(zip([f"Paceline {race.algorithm.upper()}", *peers], sides, strict=True))


def _show(seconds: float) -> str:
    return f"{seconds:.1f}" if math.isfinite(seconds) else "-"


if __name__ == "__main__":
    sys.exit(main())
