"""The command `python -m benchmarks.resilience`."""

import argparse
import sys

from . import endurance, kills, signals

CHECKS = {"kills": kills.check, "signals": signals.check, "endurance": endurance.check}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.resilience", epilog="The exit status is 1 if a check fails."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CHECKS)}")
    names = parser.parse_args().names or list(CHECKS)
    if unknown := set(names) - CHECKS.keys():
        parser.error(f"there is no check {unknown.pop()}")
    outcomes = [CHECKS[name]() for name in names]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
