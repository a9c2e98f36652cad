"""What a report holds."""

import time

import pytest
from gymnasium.vector import AutoresetMode

import paceline as pl
from paceline.core import stopwatch
from paceline.loops import host_lanes
from paceline.streams import actor
from tests.envs import jax_toys
from tests.envs.driving import vector
from tests.envs.scored import Scored
from tests.runs.running import checkpoints, lines_of, lose_all_after, train, untimed_reports

REPLAY = {"hidden": (4,), "batch_size": 4, "warmup": 10, "buffer_size": 100}


def reports_of(env, **options):
    reports = []
    train(env, save=False, callback=reports.append, **options)
    return reports


@pytest.mark.parametrize("mode", [None, AutoresetMode.SAME_STEP])
def test_final_info_is_reported_and_the_environments_time_is_its_own(mode, monkeypatch):
    """The clock jumps an hour in each step or compile, so how long the rest takes is no matter."""
    steps, compiles, compiled = [], [], actor.compiled

    class Slow(Scored):
        def step(self, action):
            steps.append(action)
            return super().step(action)

    def clock():
        return time.monotonic() + 3600 * len(steps + compiles)

    monkeypatch.setattr(actor, "compiled", lambda *x: compiles.append(x) or compiled(*x))
    monkeypatch.setattr(host_lanes, "perf_counter", clock)
    monkeypatch.setattr(stopwatch, "perf_counter", clock)
    env = vector(lambda: Slow(length=2), autoreset_mode=mode) if mode else lambda: Slow(length=2)
    last = reports_of(env, steps=40, workers=0)[-1]
    assert (last["info/is_success"], last["info/steps"]) == (1, 2)
    assert last["environment_seconds"] // 3600 == last["steps"] >= 40
    assert 0 < last["learning_seconds"] < 3600


def test_a_jax_environments_time_is_not_split_and_all_timings_go_on_after_a_resume():
    train(jax_toys.Count, out="run", steps=60)
    before = lines_of("run/metrics.jsonl")
    train(jax_toys.Count, out="run", steps=66, resume=True)
    earlier, later = before[-1], lines_of("run/metrics.jsonl")[len(before)]
    parts = [name for name in later if name.endswith("_seconds")]
    assert {name.removesuffix("_seconds") for name in parts} == (
        {"environment_and_learning", "compile", "evaluation", "saving"}
    )
    assert all(later[name] >= earlier[name] for name in parts)
    assert later["compile_seconds"] > earlier["compile_seconds"] > 0 < earlier["saving_seconds"]
    assert sum(later[name] for name in parts) < later["seconds"]


def test_final_info_that_a_checkpoint_fell_among_is_reported_once():
    """Rollouts of 5 rows end on final rows, which a resumed run replays."""
    options = {"algo": pl.A2C(hidden=(4,), rollout=5), "steps": 90, "workers": 0}
    options |= {"env_args": {"length": 2}, "checkpoint_every": 1, "report_every": 45}
    options["settings"] = {"keep_checkpoints": 99, "eval_episodes": 0}
    train(Scored, out="run", **options)
    whole = untimed_reports("run")
    lose_all_after("run", int(checkpoints("run")[0].stem))
    train(Scored, out="run", resume=True, **options)
    assert "info/luck/draw" in whole[0]
    assert untimed_reports("run") == [pytest.approx(report) for report in whole]


@pytest.mark.parametrize(
    ("agent", "env", "name"),
    [
        (pl.DQN(epsilon=pl.Linear(1, 0), **REPLAY), "jax/CartPole-v1", "epsilon"),
        (pl.DDPG(noise=pl.Linear(1, 0), **REPLAY), "jax/Pendulum-v1", "noise_scale"),
    ],
)
def test_exploration_is_reported_as_its_schedule_has_it(agent, env, name):
    report = reports_of(env, algo=agent, steps=80, report_every=1)[8]
    assert report[name] == pytest.approx(1 - report["steps"] / 80)
