"""What `paceline eval` found, in words and as JSON."""

import json
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from rich.console import Console
from rich.table import Table

from paceline.core.errors import without_password
from paceline.evaluation.results import (
    Comparison,
    Evaluation,
    GroupEvaluation,
    Interval,
    Variant,
    pooled,
)

_NEVER_WRAPPING = 10_000  # columns


def closing_lines(rows: list[Variant]) -> list[dict[str, Any]]:
    """The last always has the mean, the deviation and the returns."""
    first = rows[0]
    if first.changes:
        overall = _essentials(pooled(row.run for row in rows))
        return [overall | {"vary": [row_as_data(row) for row in rows]}]
    if _is_plain(first):
        crashes = {"crashes": first.run.crashes} if first.run.crashes else {}
        return [_essentials(first.run) | crashes]
    return [row_as_data(first)]


def row_as_data(row: Variant) -> dict[str, Any]:
    data = ({"changes": _plain(row.changes)} if row.changes else {}) | _as_data(row.run)
    if versus := row.comparison:
        data["against"] = _as_data(versus.against)
        data["difference"], data["difference_interval"] = versus.difference, versus.interval
    return data


def show(rows: list[Variant], names: tuple[str, str], file: TextIO) -> None:
    first = rows[0]
    if _is_plain(first):
        print(_sentence(first.run), file=file)
    else:
        console = Console(file=file, markup=False, emoji=False, width=_NEVER_WRAPPING)
        with console.capture() as table:
            console.print(_table(rows, names))
        print(*(line.rstrip() for line in table.get().splitlines()), sep="\n", file=file)
    for row in rows:
        for video in row.run.videos + (row.comparison.against.videos if row.comparison else ()):
            print(f"Recorded {without_password(video)}", file=sys.stderr)


def _is_plain(row: Variant) -> bool:
    return not (row.changes or row.comparison or isinstance(row.run, GroupEvaluation))


def _essentials(result: Evaluation) -> dict[str, Any]:
    return {"mean": result.mean, "std": result.std, "returns": result.returns}


def _as_data(result: Evaluation) -> dict[str, Any]:
    data = _essentials(result) | {"interval": result.interval, "crashes": result.crashes}
    if isinstance(result, GroupEvaluation):
        seeds = {seed: _as_data(run) for seed, run in result.seeds.items()}
        data |= {"interquartile_mean": result.score, "seeds": seeds, "missing": result.missing}
    return data


def _plain(changes: dict[str, Any]) -> dict[str, Any]:
    """TOML and Python can spell what JSON cannot, such as a date or infinity."""
    return json.loads(json.dumps(changes, default=str), parse_constant=str)


def _sentence(result: Evaluation) -> str:
    count, interval = len(result.returns), result.interval
    parts = [f"Mean return {result.mean:.6g}"]
    if interval:
        parts += [f"95% interval {_span(interval)}", f"deviation {result.std:.4g}"]
    parts.append(f"over {count} episode{'s' * (count > 1)}")
    return ", ".join(filter(None, [*parts, _crashes(result)]))


def _table(rows: list[Variant], names: tuple[str, str]) -> Table:
    table = Table(*rows[0].changes, "Policy", box=None, pad_edge=False)
    for heading in ("Return", "95% interval", "Deviation"):
        table.add_column(heading, justify="right")
    table.add_column()
    for row in rows:
        for number, cells in enumerate(_lines(row, names)):
            table.add_row(*("" if number else str(x) for x in row.changes.values()), *cells)
    return table


def _lines(row: Variant, names: tuple[str, str]) -> Iterator[tuple[str, ...]]:
    yield from _lines_of_side(row.run, names[0])
    if versus := row.comparison:
        yield from _lines_of_side(versus.against, names[1])
        yield "difference", f"{versus.difference:+.6g}", _span(versus.interval), "", _pairs(versus)


def _lines_of_side(result: Evaluation, name: str) -> Iterator[tuple[str, ...]]:
    score = (name, f"{result.score:.6g}", _span(result.interval))
    if not isinstance(result, GroupEvaluation):
        yield *score, f"{result.std:.4g}", _crashes(result)
        return
    every_seed = sorted(result.seeds.keys() | result.missing.keys())
    yield *score, "", f"interquartile mean of {len(result.seeds)} of {len(every_seed)} seeds"
    for seed in every_seed:
        if seed in result.seeds:
            yield from _lines_of_side(result.seeds[seed], f"  seed {seed}")
        else:
            yield f"  seed {seed}", "none", "", "", result.missing[seed]


def _pairs(versus: Comparison) -> str:
    if versus.seeds:
        return f"paired over {len(versus.seeds)} seeds"
    return f"paired over {len(versus.run.returns)} episodes"


def _span(interval: Interval) -> str:
    return f"{interval[0]:.6g} to {interval[1]:.6g}" if interval else ""


def _crashes(result: Evaluation) -> str:
    return f"with {result.crashes} crashes" if result.crashes else ""
