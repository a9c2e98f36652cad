import json
from pathlib import Path

import numpy as np
import pytest

from paceline import UsageError
from paceline.loops.tally import Episodes
from paceline.runs import folder
from paceline.runs.folder import RunFolder


def test_runs_that_start_together_get_folders_of_their_own(monkeypatch):
    monkeypatch.setattr("time.strftime", lambda pattern: "NOW")
    paths = [RunFolder(None, "ALE/Pong-v5", "a/b.py:Own", "").path.as_posix() for _ in range(2)]
    assert paths == ["runs/ALE-Pong-v5-Own-NOW", "runs/ALE-Pong-v5-Own-NOW-2"]


def test_only_one_run_can_claim_a_folder():
    RunFolder(Path("run"), "env", "ppo", "first")
    with pytest.raises(UsageError, match="Cannot start a run"):
        RunFolder(Path("run"), "env", "ppo", "second")
    assert Path("run/config.toml").read_text() == "first"


def test_a_broken_link_in_place_of_the_runs_folder_is_reported():
    Path("runs").symlink_to("purged/scratch")
    with pytest.raises(UsageError, match="Cannot start a run in runs"):
        RunFolder(None, "env", "ppo", "")


def test_discarding_a_run_keeps_the_other_files_in_its_folder():
    Path("notes.txt").touch()
    RunFolder(Path(), "env", "ppo", "").discard()
    assert list(Path().iterdir()) == [Path("notes.txt")]


def test_a_flood_of_episodes_is_thinned_and_marked(monkeypatch):
    monkeypatch.setattr(folder, "_BURST_LINES", 10)
    numbers = np.arange(100)
    RunFolder(Path(), "env", "ppo", "").log_episodes(Episodes(*[numbers] * 4))
    lines = map(json.loads, Path("episodes.jsonl").read_text().splitlines())
    assert [(x["step"], x["thinned"]) for x in lines] == [(n, 10) for n in range(0, 100, 10)]
