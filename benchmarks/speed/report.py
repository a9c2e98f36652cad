"""Presents comparisons as text and as JSON."""

import statistics
from dataclasses import asdict
from typing import Any

from .comparison import Comparison, sides_of
from .sides import Side
from .workloads import Workload

HEADINGS = ["Side", "steps/s", "Against", "steps/s", "Ratio (min-max)", "Floor", "Goal", "Holds"]


def as_table(workload: Workload, comparisons: list[Comparison]) -> str:
    """Return a workload's table, followed by each side's error or versions."""
    rows = [HEADINGS, *map(_row, comparisons)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines.insert(1, "  ".join("-" * width for width in widths))
    footnotes = [_footnote(side) for side in sides_of(comparisons)]
    return "\n".join([f"{workload.name}: {workload.env}", *lines, *footnotes])


def as_record(workload: Workload, comparisons: list[Comparison]) -> dict[str, Any]:
    """Return a workload's settings and every round's figures, ready for JSON."""
    return asdict(workload) | {"comparisons": [_comparison_record(each) for each in comparisons]}


def _row(comparison: Comparison) -> list[str]:
    return [
        comparison.paceline.title,
        _rate(comparison.paceline),
        comparison.reference.title,
        _rate(comparison.reference),
        _spread(comparison.ratios),
        _target(comparison.floor),
        _target(comparison.goal),
        _verdict(comparison),
    ]


def _rate(side: Side) -> str:
    return "failed" if side.error else f"{side.median_rate:,.0f}"


def _spread(ratios: list[float]) -> str:
    if not ratios:
        return "-"
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def _target(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:g}x"


def _verdict(comparison: Comparison) -> str:
    if comparison.floor_holds is None:
        return "-"
    return "yes" if comparison.floor_holds else "NO"


def _footnote(side: Side) -> str:
    if side.error:
        return f"{side.label} failed: {side.error}"
    return f"{side.label}: " + ", ".join(map(" ".join, side.versions.items()))


def _comparison_record(comparison: Comparison) -> dict[str, Any]:
    ratios = comparison.ratios
    record = asdict(comparison)
    for side in ("paceline", "reference"):
        del record[side]["python"]  # a local path would make the file unfit to publish
    return record | {
        "ratios": ratios,
        "median_ratio": statistics.median(ratios) if ratios else None,
        "floor_holds": comparison.floor_holds,
    }
