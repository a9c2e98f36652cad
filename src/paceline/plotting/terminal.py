"""Drawing a chart in text."""

import math

import numpy as np
import plotext  # type: ignore[import-untyped]
from rich.color import Color
from rich.console import Console
from rich.text import Text

from paceline.plotting.chart import COLOURS, Chart, compact

_MOST_COLUMNS, _MOST_ROWS = 120, 24
_SYMBOLS = "*o+#@%&="  # tell runs apart where there is no colour or no Unicode
_PLAIN_FRAME = str.maketrans("─│┌┐└┘┤┬", "-|++++++")


def show(chart: Chart) -> None:
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
    is_plain = console.options.ascii_only
    has_colour = console.color_system is not None and not console.no_color
    uses_dots = not is_plain and (has_colour or len(chart.series) == 1)
    styles = [
        (COLOURS[i % len(COLOURS)], "braille" if uses_dots else _SYMBOLS[i % len(_SYMBOLS)])
        for i in range(len(chart.series))
    ]
    width = int(np.clip(console.width, 30, _MOST_COLUMNS))
    height = int(np.clip(console.height - len(chart.series) - 4, 10, _MOST_ROWS))

    # Users' text goes round the canvas, through Rich, which knows how wide each character is.
    lines = [Text(": ".join(filter(None, [chart.title, chart.y_label])), "bold")]
    canvas = _canvas(chart, styles, width, height)
    lines.append(Text.from_ansi(canvas.translate(_PLAIN_FRAME) if is_plain else canvas))
    lines.append(Text(chart.x_label.center(width).rstrip()))
    for series, (colour, symbol) in zip(chart.series, styles, strict=True):
        key = 2 * ("━" if uses_dots else symbol) if series.band else "  "
        lines.append(Text.assemble((key, colour), " ", series.label))
    for line in lines:
        line.plain = line.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(line, soft_wrap=True)


def _canvas(chart: Chart, styles: list[tuple[str, str]], width: int, height: int) -> str:
    figure = plotext.figure
    figure.clear()
    figure.theme("simple").plot_size(width, height)

    def draw(x: np.ndarray, y: np.ndarray, symbol: str, colour: str, joined: bool) -> None:
        pixel = plotext.pixel(tuple(Color.parse(colour).get_truecolor()))
        signal = figure.signal(x.tolist(), y.tolist(), marker=plotext.marker(symbol, pixel))
        figure.draw(signal.lines(joined))

    drawn = [(s, s.band, *style) for s, style in zip(chart.series, styles, strict=True) if s.band]
    end = max(x for s, band, _, _ in drawn for x in (band.x[-1], *(c.x[-1] for c in s.short)))
    for series, band, colour, symbol in drawn:  # dotted edges, as a filled band would hide others
        x = np.arange(band.x[0], band.x[-1], 2 * (end or 1) / width)
        for edge in (band.low, band.high) if len(x) and series.has_spread else ():
            dot = symbol if symbol == "braille" else "."
            draw(x, np.interp(x, band.x, edge), dot, colour, joined=False)
    for _, band, colour, symbol in drawn:
        draw(band.x, band.mean, symbol, colour, joined=True)
    for series, _, colour, _ in drawn:
        for seed in series.short:
            draw(seed.x[-1:], seed.y[-1:], "X", colour, joined=False)

    low = min(band.low.min() for _, band, _, _ in drawn)
    high = max(band.high.max() for _, band, _, _ in drawn)
    margin = 0.02 * ((high - low) or abs(high) or 1)
    for axis, limits in {"x": (0, end or 1), "y": (low - margin, high + margin)}.items():
        ticks = _round_ticks(*limits)
        figure.ruler(axis).lim(*map(float, limits))
        figure.ruler(axis).ticks(ticks, [compact(tick, 6) for tick in ticks])
    return figure.build().string().rstrip("\n")


def _round_ticks(low: float, high: float) -> list[float]:
    """Plotext's own divide the range evenly, which gives such ticks as 37,512.3."""
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    gap = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= 7)
    return [gap * n for n in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
