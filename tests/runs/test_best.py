"""The best policy. A clock that only the test moves stands in for the real one."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

import paceline as pl
from paceline.loops.episodes import Played
from paceline.policy import storage
from paceline.runs import best
from paceline.storage.location import Location
from tests.envs import toys
from tests.envs.driving import assert_same
from tests.policy.untrained import untrained_for
from tests.runs.running import lines_of, train


class Scripted:
    """An examination takes five stretches of a second each."""

    def __init__(self, scores):
        self.now, self.scores = 0.0, iter(scores)

    def examining(self, policy):
        for _ in range(5):
            self.now += 1
            yield None
        yield Played(np.array([next(self.scores)]), None, None)

    def close(self):
        pass


def test_it_keeps_the_highest_score_in_a_tenth_of_the_time(monkeypatch):
    examiner, policy = Scripted([1, 7, 3, *[2] * 99]), untrained_for(toys.Count)
    monkeypatch.setattr(best.time, "perf_counter", lambda: examiner.now)
    keeper = best.Best(Location.of("best.safetensors"), examiner, 0, pytest.fail)
    for _ in range(600):
        examiner.now += 1
        keeper.offer(lambda: policy, None)
        keeper.work()
        assert keeper.seconds <= examiner.now / 10 + 1
    keeper.finish(policy, None, is_hurried=False)
    assert 20 <= keeper.seconds <= examiner.now / 10
    assert pl.load("best.safetensors").origin.score == 7


@pytest.mark.parametrize(
    ("last_return", "is_hurried", "kept_steps"),
    [(9, False, 1), (None, False, 1), (50, False, 2), (50, True, 1)],
)
def test_a_last_policy_that_there_is_no_time_for_is_judged_by_training(
    last_return, is_hurried, kept_steps, monkeypatch
):
    examiner, policy = Scripted([200]), untrained_for(toys.Count)
    monkeypatch.setattr(best.time, "perf_counter", lambda: examiner.now)
    keeper = best.Best(Location.of("best.safetensors"), examiner, 0, pytest.fail)
    policy.origin = msgspec.structs.replace(policy.origin, steps=1)
    assert keeper.offer(lambda: policy, 10)
    examiner.now = 100
    keeper.work()

    resumed = best.Best(Location.of("best.safetensors"), examiner, 100, pytest.fail)
    policy.origin = msgspec.structs.replace(policy.origin, steps=2)
    resumed.finish(policy, last_return, is_hurried)
    assert pl.load("best.safetensors").origin.steps == kept_steps


@pytest.mark.parametrize(("by_training", "kept_steps"), [(False, 3), (True, 1)])
def test_where_none_has_played_the_last_is_kept_unless_training_is_to_judge(
    by_training, kept_steps, monkeypatch
):
    policy = untrained_for(toys.Count)
    monkeypatch.setattr(best, "_SHARE", 100)
    keeper = best.Best(Location.of("best.safetensors"), None, 0, pytest.fail, by_training)
    policy.origin = msgspec.structs.replace(policy.origin, steps=1)
    assert keeper.offer(lambda: policy, 50)
    for steps, recent_return in ((2, 40), (3, 30)):  # the second as after a resume
        policy.origin = msgspec.structs.replace(policy.origin, steps=steps)
        keeper.finish(policy, recent_return, is_hurried=False)
        keeper = best.Best(Location.of("best.safetensors"), None, 0, pytest.fail, by_training)
    assert pl.load("best.safetensors").origin.steps == kept_steps


@pytest.mark.parametrize(("env", "workers"), [("CartPole-v1", 0), (toys.Drift, 1)])
def test_evaluating_does_not_change_training(env, workers, monkeypatch):
    monkeypatch.setattr(best, "_SHARE", 100)
    options = {"steps": 400, "workers": workers}
    plain = train(env, out="plain", settings={"eval_episodes": 0}, **options)
    assert_same(train(env, out="run", **options).policy.state, plain.policy.state)
    scores = [x["eval_return_mean"] for x in lines_of("run/metrics.jsonl") if "eval_steps" in x]
    assert len(set(scores)) > 1
    assert pl.load("run", checkpoint="best").origin.score >= max(scores)


def test_training_returns_judge_a_run_only_on_request(monkeypatch):
    class Tiring(toys.Count):
        def reset(self, **arguments):
            self.reward -= 1
            return super().reset(**arguments)

    monkeypatch.setattr(best, "_SHARE", 100)
    for settings, keeps_last in (({}, True), ({"eval_episodes": 0}, False)):
        run = train(Tiring, steps=120, workers=0, settings=settings)
        assert (pl.load(run.path, checkpoint="best").origin.steps == run.steps) == keeps_last


def test_an_environment_that_allows_no_second_copy_still_gets_a_best_policy(monkeypatch, capsys):
    class Alone(toys.Count):
        def __init__(self):
            super().__init__()
            Path("taken").touch(exist_ok=False)

    monkeypatch.setattr(best, "_SHARE", 100)
    for settings in ({}, {"eval_episodes": 1}):  # only then is a second copy even tried
        run = train(Alone, envs=1, steps=200, settings=settings)
        assert ("No more candidates" in capsys.readouterr().err) == bool(settings)
        assert pl.load(run.path, checkpoint="best").origin.training_return == 3
        Path("taken").unlink()


def test_resuming_a_finished_run_leaves_its_best_policy():
    options = {"steps": 600, "out": "run", "resume": True, "quiet": True}
    pl.train("jax/CartPole-v1", "a2c", **options)
    file, kept = Location.of("run/best.safetensors"), pl.load("run")
    origin = msgspec.structs.replace(kept.origin, steps=1, score=480.0, training_return=0.0)
    storage.write(file, kept.learner, kept.state, kept.clock, origin)
    pl.train("jax/CartPole-v1", "a2c", **options)
    assert pl.load("run", checkpoint="best").origin.score == 480
