"""The command `python -m benchmarks.features`. It prints a Markdown table."""

import argparse
import tempfile
from pathlib import Path

from . import training, using
from .acting import time_acting


def main() -> None:
    known = [*training.CASES, "act", *using.CASES]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.features", description="Time each feature at several sizes."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := set(names).difference(known):
        parser.error(f"unknown feature {min(unknown)}; choose from {', '.join(known)}")

    print("| Feature | Size | Cost | Also |\n" + "| --- " * 4 + "|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            if name in using.CASES:
                rows = using.CASES[name](Path(folder))
            else:
                rows = time_acting() if name == "act" else training.time_training(name)
            for row in rows:
                print(f"| {' | '.join((name, *row))} |", flush=True)


if __name__ == "__main__":
    main()
