import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import paceline as pl
from paceline.plotting.plot import plot
from tests.cli.calling import paceline
from tests.envs import jax_toys
from tests.envs.processes import PATIENCE, started
from tests.plotting.runs import write_run

AWKWARD = r"_café $\oops$ [red] <b> :smile:"


def test_labels_stay_text_in_a_picture():
    pytest.importorskip("matplotlib")
    write_run(AWKWARD, [1, 2])
    assert paceline(f"plot '{AWKWARD}' --out 'new földer/a.svg'").status == 0
    assert AWKWARD in ElementTree.parse("new földer/a.svg").getroot().itertext()


def test_a_picture_has_a_band_and_marks_where_a_seed_ended():
    pytest.importorskip("matplotlib")
    write_run("group/seed-0", [4, 6, 8])
    write_run("group/seed-1", [0, 2])
    (axes,) = plot(Path("group"), out="a.PNG").axes
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")
    drawn = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert (drawn["X"], drawn[""]) == ([[200, 2]], [[100, 2], [200, 4], [300, 8]])
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {0, 2, 4, 6, 8}


def test_the_terminal_tells_runs_apart_without_colour_and_labels_stay_text(monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    write_run(AWKWARD, [9, 9])
    write_run("low\x1b[2J", [1, 1])
    status, out, _ = paceline(f"plot '{AWKWARD}' 'low\x1b[2J'")
    lines = out.splitlines()
    assert (status, lines[-2:]) == (0, [f"** {AWKWARD}", "oo low?[2J"])
    high, low = ([n for n, line in enumerate(lines) if symbol * 9 in line] for symbol in "*o")
    assert high[0] < low[0]


@pytest.mark.parametrize("returns", [[5], [0, 0], [-1e12, 1e-9], [1e-9, 1e-9 + 1e-24]])
def test_the_terminal_draws_a_point_a_flat_line_and_any_range(returns, capsys):
    write_run("run", returns)
    plot("run")
    assert any("\u2800" < character <= "\u28ff" for character in capsys.readouterr().out)


@pytest.mark.parametrize(
    ("out", "message"), [("a.txt", "End it in .png"), ("a.png", 'pip install ".[plot]"')]
)
def test_a_file_that_cannot_be_drawn_is_explained(out, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    write_run("run", [1])
    status, _, err = paceline(f"plot run --out {out}")
    assert (status, message in err) == (2, True)


def test_it_reads_what_training_writes(capsys):
    agent = pl.A2C(hidden=(4,), rollout=4)
    plot(pl.train(jax_toys.Count, agent, steps=200, envs=2, quiet=True), x="time")
    out = capsys.readouterr().out
    assert ("Count: episode return" in out, "3┤" in out) == (True, True)


def test_it_needs_neither_jax_nor_matplotlib_nor_unicode():
    write_run("café", [1, 2])
    variables = {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    with started("-m", "paceline", "plot", "café", variables=variables) as process:
        out, imports = process.communicate(timeout=PATIENCE)
    modules = {line.split()[-1] for line in imports.splitlines()}
    assert modules & {"plotext", "jax", "matplotlib"} == {"plotext"}
    assert (process.returncode, out.splitlines()[-1]) == (0, "** caf?")
