"""A run that is broken off and resumed is the run that it would have been."""

import random
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import paceline as pl
from paceline.agents.registry import ALGORITHMS
from paceline.envs import journal
from paceline.loops.pacing import Pacer
from tests.envs import toys
from tests.envs.driving import assert_same, vector
from tests.runs.running import (
    checkpoints,
    final_state,
    interrupt_at,
    lines_of,
    lose_all_after,
    train,
    untimed_reports,
)
from tests.thorough import quick

ON_POLICY = {"hidden": [4], "rollout": 8}
REPLAY = {"hidden": [4], "batch_size": 8, "warmup": 20, "buffer_size": 120, "rollout": 3}
SETTINGS = {
    "ppo": ON_POLICY | {"memory": "lstm", "memory_size": 4, "epochs": 2, "batch_size": 8},
    "a2c": ON_POLICY | {"history": 2, "curiosity": 0.1},
    "impala": ON_POLICY,
    "reinforce": ON_POLICY,
    "trpo": ON_POLICY | {"epochs": 1, "cg_steps": 2},
    "feudal": ON_POLICY | {"memory_size": 4, "horizon": 2, "embedding": 2},
    "dqn": REPLAY | {"prioritized": True, "exploration": "parameter", "target_period": 7},
    "ddpg": REPLAY | {"exploration": "ou", "n_step": 2},
    "td3": REPLAY | {"exploration": "parameter"},
    "sac": REPLAY | {"memory": "gru", "memory_size": 4, "sequence": 2, "burn_in": 1},
}
KEEP_ALL = {"keep_checkpoints": 99, "eval_episodes": 0}


def assert_resumes_exactly(capsys, env, later=None, **options):
    options = {"steps": 300, "checkpoint_every": 100, "workers": 0} | options
    options["settings"] = options.get("settings", {}) | KEEP_ALL
    train(env, out="whole", **options)
    shutil.copytree("whole", "broken")
    lose_all_after("broken", int(checkpoints("whole")[0].stem))
    train(env, out="broken", resume=True, **options | (later or {}))
    assert "not exact" not in capsys.readouterr().err
    assert_same(final_state("broken"), final_state("whole"))
    assert untimed_reports("broken") == [pytest.approx(x) for x in untimed_reports("whole")]
    assert lines_of("broken/episodes.jsonl") == lines_of("whole/episodes.jsonl")


@pytest.mark.parametrize("name", quick(ALGORITHMS, "ppo", "a2c", "dqn", "ddpg"))
def test_every_algorithm(name, capsys):
    env = "jax/Pendulum-v1" if ALGORITHMS[name].actions == "Box" else "jax/CartPole-v1"
    options = {"algo": name, "preset": "none", "settings": SETTINGS[name]}
    assert_resumes_exactly(capsys, env, max_episode_steps=17, **options)


@pytest.mark.parametrize("env", ["CartPole-v1", "Taxi", lambda: gym.make("Pendulum-v1")])
def test_gymnasiums_own_simulators(env, capsys):
    assert_resumes_exactly(capsys, env, max_episode_steps=37)


@pytest.mark.parametrize(
    ("env", "package"),
    [("HalfCheetah-v5", "mujoco"), ("LunarLander-v3", "Box2D"), ("BipedalWalker-v3", "Box2D")],
)
def test_physics_engines(env, package, capsys):
    pytest.importorskip(package)
    assert_resumes_exactly(capsys, env, max_episode_steps=90, steps=1000, checkpoint_every=500)


def test_a_replayable_environment_with_another_number_of_workers(capsys):
    options = {"envs": 3, "workers": 2, "env_args": {"continuous": True}}
    assert_resumes_exactly(capsys, toys.Drift, later={"workers": 1}, **options)


def test_one_that_draws_from_the_global_generators_in_a_worker(capsys):
    class Gambler(toys.Drift):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + rest[1] * (np.random.normal() + random.random()), *rest

    assert_resumes_exactly(capsys, Gambler, workers=1)


def test_five_interruptions_change_no_setting_schedule_or_noise_scale(monkeypatch, capsys):
    monkeypatch.setattr(Pacer, "learn", lambda *_: None)  # so that it pauses within a rollout
    monkeypatch.setattr(journal, "_STEPS_BETWEEN_TRIMS", 5)
    options = {"algo": "dqn", "settings": SETTINGS["dqn"], "steps": 300, "workers": 0}
    train(toys.Drift, out="whole", **options)
    for steps in (10, 60, 110, 170, 230):
        run = train(toys.Drift, out="broken", resume=True, callback=interrupt_at(steps), **options)
        assert run.stopped_by == "signal"
    pl.train(toys.Drift, out="broken", resume=True)  # with no setting given again
    assert "not exact" not in capsys.readouterr().err
    assert_same(final_state("broken"), final_state("whole"))
    assert untimed_reports("broken") == [pytest.approx(x) for x in untimed_reports("whole")]
    assert (
        Path("broken/config.toml").read_text().splitlines()[1:]
        == (Path("whole/config.toml").read_text().splitlines()[1:])
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: toys.Drift(replayable=False),
        lambda: toys.Drift(forgets=True),
        lambda: vector(toys.Drift),
    ],
    ids=["undeclared", "falsely declared", "vector"],
)
def test_an_episode_that_cannot_be_replayed_is_cut_off_and_that_is_said(make, capsys):
    train(make, out="run", steps=60, workers=0)
    before = lines_of("run/episodes.jsonl")
    run = train(make, out="run", steps=200, resume=True)
    assert "not exact: 2 of the episodes" in capsys.readouterr().err
    episodes = lines_of("run/episodes.jsonl")
    assert episodes[: len(before)] == before
    assert len(episodes) == run.episodes
    assert max(episode["length"] for episode in episodes) <= 13  # none is joined to another
    assert len({episode["return"] for episode in episodes}) == len(episodes)  # or played twice


def test_no_action_is_played_again_unless_the_environment_allows_it():
    played = []

    class Robot(toys.Count):
        def step(self, action):
            played.append(action)
            return super().step(action)

    train(lambda: Robot(length=50), out="run", steps=16, workers=0)
    assert train(lambda: Robot(length=50), out="run", steps=30, resume=True).steps == len(played)


def test_a_very_long_episode_is_not_replayed(monkeypatch, capsys):
    monkeypatch.setattr(journal, "_STEPS_BETWEEN_TRIMS", 5)
    monkeypatch.setattr(journal, "LONGEST_EPISODE", 20)
    train("Pendulum-v1", out="run", steps=80, workers=0)
    train("Pendulum-v1", out="run", steps=90, resume=True)
    assert "not exact: 2 of the episodes" in capsys.readouterr().err
