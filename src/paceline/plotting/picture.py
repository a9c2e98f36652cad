"""Drawing a chart with Matplotlib."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paceline.plotting.chart import COLOURS, Chart, Series, compact

_INK, _FAINT = "#333333", "#e6e6e6"
_LEGEND_WIDTH = 90  # characters
_DASHES = ("solid", "dashed", "dashdot")  # once the colours have run out
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # labels are the names of users' folders
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": _FAINT,
    "ytick.left": False,
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}


def draw(chart: Chart, file_format: str) -> tuple[Figure, bytes]:
    """The figure, and its file's contents."""
    labels = [textwrap.fill(series.label, _LEGEND_WIDTH) for series in chart.series]
    columns = int(np.clip(_LEGEND_WIDTH // (8 + max(map(len, labels))), 1, 4))
    with matplotlib.rc_context(_STYLE):
        # Not through pyplot, which would look for a display and keep the figure alive.
        figure = Figure((8.5, 4.8), dpi=150)
        axes = figure.subplots()
        lines = [_draw_series(axes, series, index) for index, series in enumerate(chart.series)]
        axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(lambda value, _: compact(value))
        if any(series.has_spread for series in chart.series):
            axes.set_title("mean and range of seeds", loc="right", size=9, weight="normal")

        below: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (0, -0.16),
            "borderaxespad": 0,
        }
        legend = axes.legend(lines, [""] * len(lines), ncols=columns, **below)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)  # set afterwards, or one that begins with _ may be dropped
        contents = io.BytesIO()
        figure.savefig(contents, format=file_format, bbox_inches="tight", pad_inches=0.2)
    return figure, contents.getvalue()


def _draw_series(axes: Axes, series: Series, index: int) -> Line2D:
    laps, place = divmod(index, len(COLOURS))
    colour = COLOURS[place]
    if (band := series.band) is None:
        return Line2D([], [], linestyle="none")
    axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.16, linewidth=0)
    for seed in series.short:
        axes.plot(seed.x, seed.y, color=colour, linewidth=0.9, linestyle="dotted")
        axes.plot(seed.x[-1], seed.y[-1], "X", color=colour, markersize=9, mec="white", zorder=3)
    dashes, marker = _DASHES[laps % len(_DASHES)], "o" if len(band.x) == 1 else ""
    return axes.plot(band.x, band.mean, color=colour, linewidth=1.8, ls=dashes, marker=marker)[0]
