"""`paceline.plot`."""

import importlib.util
import os
import posixpath
from typing import TYPE_CHECKING, Any

from paceline.core.errors import UsageError, missing_extra
from paceline.plotting.chart import chart_of
from paceline.storage.location import Location

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")


def plot(
    *runs: Any, out: str | os.PathLike[str] | None = None, metric: str = "return", x: str = "steps"
) -> "Figure | None":  # noqa: UP037  # quoted, or `inspect.signature` would look for the name
    """Draw learning curves: in the terminal, or to a file, and then return Matplotlib's figure.

    Args:
        runs: Each a run folder or a group of seeds, as a path or URL; a `Run`; or a list of those.
        out: A file that ends in .png, .svg or .pdf.
        metric: "return", "length", or a name from the run's reports.
        x: "steps" or "time".
    """
    given = [run for item in runs for run in (item if isinstance(item, list | tuple) else [item])]
    locations = [_location(run) for run in given]
    if out is None:
        from paceline.plotting.terminal import show

        show(chart_of(locations, metric, x))
        return None

    file = Location.of(os.fspath(out))
    file_format = posixpath.splitext(file.path)[1][1:].lower()
    if file_format not in _FORMATS:
        raise UsageError(f"Cannot tell what to write to {out}. End it in .png, .svg or .pdf.")
    if not importlib.util.find_spec("matplotlib"):
        raise missing_extra("A plot in a file", "plot")
    from paceline.plotting.picture import draw

    figure, contents = draw(chart_of(locations, metric, x), file_format)
    file.write(contents, UsageError)
    return figure


def _location(run: Any) -> str:
    if isinstance(run, str | os.PathLike):
        return str(run)
    if not hasattr(run, "path"):
        raise UsageError(f"Expected a run or its folder, but got {type(run).__name__}.")
    if run.path is None:
        raise UsageError("This run was trained with save=False, so it has no log to plot.")
    return str(run.path)
