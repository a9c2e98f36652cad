from pathlib import Path

import numpy as np
import pytest

from paceline import UsageError
from paceline.loops.tally import Episodes
from paceline.runs import logs
from paceline.runs.folder import claimed, claimed_anew
from paceline.storage.location import Location
from tests.runs.running import lines_of


def test_runs_that_start_together_get_folders_of_their_own(monkeypatch):
    monkeypatch.setattr("time.strftime", lambda pattern: "NOW")
    names = ("ALE/Pong-v5", "a/b.py:Own")
    with claimed_anew(*names) as first, claimed_anew(*names) as second:
        paths = [str(first.location), str(second.location)]
    assert paths == ["runs/ALE-Pong-v5-Own-NOW", "runs/ALE-Pong-v5-Own-NOW-2"]
    assert not list(Path().iterdir())


def test_a_broken_link_in_place_of_the_runs_folder_is_reported():
    Path("runs").symlink_to("purged/scratch")
    with pytest.raises(UsageError, match="Cannot start a run in runs"), claimed_anew("env", "ppo"):
        pass


def test_a_claim_that_comes_to_nothing_leaves_only_what_was_there():
    Path("mine").mkdir()
    with claimed(Location.of("mine/new/run")), claimed(Location.of("mine")):
        pass
    assert list(Path().rglob("*")) == [Path("mine")]


def test_a_flood_of_episodes_is_thinned_and_marked(monkeypatch):
    monkeypatch.setattr(logs, "_BURST_LINES", 10)
    logs.Logs(Location.of("."), {}).add_episodes(Episodes(*[np.arange(100)] * 4))
    kept = [(x["step"], x["thinned"]) for x in lines_of("episodes.jsonl")]
    assert kept == [(n, 10) for n in range(0, 100, 10)]
