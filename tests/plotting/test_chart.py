import re
from pathlib import Path

import fsspec
import pytest

from paceline.core.errors import UsageError
from paceline.plotting.chart import chart_of
from tests.plotting.runs import write_run


def only(run, metric="return", x="steps"):
    (series,) = chart_of([run], metric, x).series
    return series


def points(run, metric="return", x="steps"):
    band = only(run, metric, x).band
    return dict(zip(band.x.tolist(), band.mean.tolist(), strict=True))


def append(path, data):
    with Path(path).open("ab") as file:
        file.write(data)


def test_a_group_is_the_mean_and_range_of_its_seeds():
    for seed, returns in enumerate([[0, 1], [1, 2], [5, 9]]):
        write_run(f"group/seed-{seed}", returns)
    series = only("group")
    assert [part.tolist() for part in series.band] == [[100, 200], [2, 4], [0, 1], [5, 9]]
    assert (series.label, series.short) == ("group (3 seeds)", [])


def test_seeds_that_stopped_early_or_logged_nothing_stay_visible():
    write_run("group/seed-0", [2, 2, 2, 2])
    write_run("group/seed-1", [0, 0])
    write_run("group/seed-2", [None])
    Path("group/seed-10").mkdir()
    series = only("group")
    assert series.label == (
        "group (4 seeds; seed-1 ends at 200 steps; seed-2 has no data; seed-10 has no data)"
    )
    assert series.band.mean.tolist() == [1, 1, 2, 2]
    assert [seed.x[-1] for seed in series.short] == [200]


def test_against_time_a_group_is_drawn_at_its_mean_time_in_a_fitting_unit():
    write_run("group/seed-0", [0, 2], seconds=60)
    write_run("group/seed-1", [2, 4], seconds=180)
    assert points("group", x="time") == {2: 1, 4: 3}
    assert chart_of(["group"], "return", "time").x_label == "time (minutes)"


def test_the_return_comes_from_the_episodes_each_with_its_weight():
    write_run("run", [1, 2])
    append("run/episodes.jsonl", b'{"step": 200, "return": 6, "length": 4, "thinned": 3}\n')
    assert (points("run"), points("run", "return_mean")) == ({100: 1, 200: 5}, {100: 1, 200: 2})
    assert points("run", "length") == {100: 100, 200: 28}


def test_without_episodes_the_return_comes_from_the_reports():
    write_run("run", [None, 3], episodes=False)
    assert points("run") == {200: 3}


def test_nulls_and_torn_lines_are_passed_over():
    write_run("run", [1, 2, 3], loss=[0.5, None, 0.25])
    append("run/metrics.jsonl", '{"steps": 400, "loss": 1, "é'.encode()[:-1])
    append("run/episodes.jsonl", b'{"step": 400, "ret')
    assert (points("run", "loss"), max(points("run"))) == ({100: 0.5, 300: 0.25}, 300)


def test_reports_that_were_made_again_replace_the_earlier_ones():
    write_run("run", [1, 2, 3], loss=[1, 2, 3])
    append("run/metrics.jsonl", b'{"steps": 200, "loss": 7}\n')
    assert points("run", "loss") == {100: 1, 200: 7}


def test_runs_are_named_by_what_tells_them_apart_even_with_no_data():
    write_run("a/ppo", [1])
    write_run("b/ppo", [None])
    chart = chart_of(["a/ppo", "b/ppo/"], "return", "steps")
    assert [series.label for series in chart.series] == ["a/ppo", "b/ppo (no data)"]
    assert chart.title == "Task-v0"


def test_a_group_may_be_a_url():
    try:
        write_run("memory://plotted/seed-0", [1])
        write_run("memory://plotted/seed-1", [3])
        assert points("memory://plotted") == {100: 2}
    finally:
        fsspec.filesystem("memory").rm("/plotted", recursive=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "los"), "Did you mean 'loss'?"),
        (("run", "loss", "epochs"), "expected steps or time"),
        (("run",), "no episode has been logged"),
        (("gone",), "There is no run gone."),
        ((".",), "not a run folder"),
        (("nowhere://run",), "Cannot open nowhere://run"),
        (("later",), "format 2"),
    ],
)
def test_what_cannot_be_plotted_is_explained(arguments, message):
    write_run("run", [None], loss=[1])
    write_run("later", [1])
    append("later/metrics.jsonl", b'{"steps": 200, "format": 2}\n')
    with pytest.raises(UsageError, match=re.escape(message)):
        only(*arguments)
