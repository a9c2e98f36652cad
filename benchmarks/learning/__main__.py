"""The command `python -m benchmarks.learning`. It prints a Markdown table."""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from paceline.core.machine import usable_cores

from .pool import process_pool
from .trials import load_trials
from .verdict import HEADINGS, cells, holds


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.learning",
        description="Train several seeds, and play each policy greedily for 100 episodes.",
        epilog="The exit status is 1 if a trial does not hold.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="suites or trials; * is a wildcard (default: all)")
    add("--seeds", type=int, nargs="+", default=range(5), metavar="S", help="default: 0 to 4")
    add("--jobs", type=int, default=usable_cores(), metavar="N", help="runs at a time")
    add("--keep", type=Path, metavar="DIR", help="keep the runs here, for paceline plot")
    arguments = parser.parse_args()

    trials = []
    for pattern in arguments.names or ["*"]:
        found = [t for t in load_trials() if pattern == t.suite or fnmatchcase(t.name, pattern)]
        if not found:
            parser.error(f"trials.toml has no suite or trial {pattern}")
        trials += found

    _print_row(HEADINGS)
    _print_row(("---",) * len(HEADINGS))
    all_hold = True
    with process_pool(arguments.jobs) as pool:
        pending = [
            [pool.submit(trial.run, seed, keep=arguments.keep) for seed in arguments.seeds]
            for trial in trials
        ]
        for trial, runs in zip(trials, pending, strict=True):
            if error := next(filter(None, (run.exception() for run in runs)), None):
                print(f"{trial.name} failed: {error}", file=sys.stderr)
                all_hold = False
                continue
            scores = [run.result() for run in runs]
            _print_row(cells(trial, scores))
            all_hold &= holds(trial, scores)
    return 0 if all_hold else 1


def _print_row(row: tuple[str, ...]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
