"""`paceline plot`."""

import sys
from typing import Annotated

import typer

from paceline.cli.options import option
from paceline.core.errors import without_password


def plot(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Run folders, or groups of seeds.")
    ],
    out: Annotated[
        str | None, option("FILE", "A .png, .svg or .pdf. Default: draw in the terminal.")
    ] = None,
    metric: Annotated[
        str,
        option("NAME", "return, length, or a name in metrics.jsonl. Default: return.", "--metric"),
    ] = "return",
    x: Annotated[
        str, option("steps|time", "The horizontal axis. Default: steps.", "--x")
    ] = "steps",
) -> None:
    """Draw learning curves, with a band round each group of seeds."""
    import paceline.plotting.plot as plotting

    plotting.plot(runs, out=out, metric=metric, x=x)
    if out is not None:
        print(f"Wrote {without_password(out)}", file=sys.stderr)
