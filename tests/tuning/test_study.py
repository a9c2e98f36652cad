import json
import signal
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

import paceline as pl
from paceline.groups.parcel import Parcel
from paceline.runs.order import Order
from paceline.runs.resolving import resolve
from paceline.tuning.scoring import score_seeds
from tests.cli.calling import TINY, paceline
from tests.envs.processes import PATIENCE
from tests.groups.running import command


@pytest.mark.thorough
def test_a_study_survives_a_kill_and_its_best_settings_train():
    Path("space.toml").write_text("gamma = 0.5\n[search]\ngamma = [0.25]\nentropy = false\n")
    text = f"tune jax/CartPole-v1 {TINY} --steps 200 --seeds 1 --config space.toml --out s --json"
    with command(f"{text} --trials 999") as process:
        first = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=PATIENCE)
    assert "--resume" in paceline(text).err
    assert "steps is 200" in paceline(f"{text} --resume --steps 300").err

    result = paceline("tune --resume --out s --trials 2 --json")
    *new, summary = result.lines
    assert (result.status, summary["trials"]) == (0, 2)
    start, other = sorted([first, *new], key=lambda trial: trial["trial"])
    assert start["settings"] == {}
    assert other["settings"].keys() == {"learning_rate", "gamma", "gae_lambda"}
    assert summary["selected_score"] == max(start["score"], other["score"])
    kept = json.loads(Path("s/trials.json").read_text())["trials"][summary["best_trial"]]
    assert kept["retests"] == {"1": summary["score"]}

    assert "eval_episodes = 10" not in Path("s/best.toml").read_text()  # it allows a second copy
    assert paceline("train --config s/best.toml --out run").status == 0
    agent = pl.load("run").agent
    assert (agent.gamma, agent.rollout) == ([0.5, 0.25][summary["best_trial"]], 4)


def test_a_trial_that_fails_does_not_end_the_study():
    @dataclass(frozen=True, kw_only=True)
    class Fragile(pl.A2C):
        def needs(self, spec):
            if self.gamma < 0.5:
                raise ArithmeticError("too shortsighted")
            return super().needs(spec)

    start, options = Fragile(hidden=(4,)), {"steps": 100, "seeds": 1, "envs": 2, "quiet": True}
    study = pl.tune("jax/CartPole-v1", start, trials=3, search={"gamma": [0.1]}, **options)
    assert [trial.state for trial in study.trials] == ["complete", "failed", "failed"]
    assert "too shortsighted" in study.trials[1].error
    assert study.score == study.start_score > 0


def test_pruning_stops_a_trial_halfway_or_between_seeds(monkeypatch):
    monkeypatch.setattr("jax.clear_caches", lambda: None)  # other tests use them
    flags = {"env": "jax/CartPole-v1", "algo": pl.A2C(hidden=(4,)), "steps": 400, "envs": 2}
    parcel = Parcel.of(Order(flags, {}), resolve(flags, {}, None))
    score = partial(score_seeds, parcel, {}, [0, 1])
    assert score(lambda stage: stage is None) == []
    assert len(score(lambda stage: stage is None or stage.number == 0)) == 1


def test_a_missing_extra_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    result = paceline("tune CartPole-v1")
    assert (result.status, 'pip install ".[tune]"' in result.err) == (2, True)
