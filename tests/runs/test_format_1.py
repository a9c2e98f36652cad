"""Run folders of format 1 must load and resume in every later release. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import paceline as pl
from paceline.runs.recorder import FolderRecorder
from tests.envs import toys
from tests.envs.driving import assert_same, vector
from tests.runs.running import final_state, lines_of

FOLDER = Path(__file__).parent / "format_1"


def streamed():
    return vector(toys.Walk, autoreset_mode="SameStep")


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.iterdir()))
def test_all_of_it_is_taken_up_and_the_run_goes_on(name, capsys, monkeypatch):
    shutil.copytree(FOLDER / name, "run")
    stored, reports, policy = final_state("run"), lines_of("run/metrics.jsonl"), pl.load("run")
    options = {"env": streamed if name == "streamed" else None, "out": "run", "resume": True}

    with monkeypatch.context() as patch:  # so that it is written again, though nothing is new
        patch.setattr(FolderRecorder, "_position", lambda self: object())
        assert_same(pl.train(**options).policy.state, policy.state)
    rewritten = final_state("run")
    for array in stored:
        np.testing.assert_array_equal(rewritten[array], stored[array], array)

    run = pl.train(**options, steps=2 * policy.origin.steps)
    assert run.updates > reports[-1]["updates"] > 0
    assert lines_of("run/metrics.jsonl")[: len(reports)] == reports
    assert "could not be replayed" not in capsys.readouterr().err
