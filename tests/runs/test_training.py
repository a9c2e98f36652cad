import signal
from pathlib import Path

import jax
import numpy as np
import pytest

import paceline as pl
from tests.envs import jax_toys, toys
from tests.envs.driving import assert_same, vector
from tests.runs.running import lines_of, train


def test_weights_and_episodes_are_the_same_however_the_environment_is_stepped():
    def outcome(name, env, **options):
        run = train(env, steps=200, envs=3, out=name, **options)
        return jax.tree.leaves(run.policy.state), lines_of(f"{name}/episodes.jsonl")

    weights, episodes = outcome("plain", toys.Walk, workers=0)
    assert {line["ended"] for line in episodes} == {"terminated", "truncated"}
    assert_same(outcome("workers", toys.Walk, workers=3), (weights, episodes))
    assert_same(outcome("vector", vector(toys.Walk, 3)), (weights, episodes))
    compiled_weights, compiled_episodes = outcome("jax", jax_toys.Walk())
    assert compiled_episodes == episodes
    for ours, theirs in zip(compiled_weights, weights, strict=True):  # XLA may fuse differently
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("env", [toys.Count, lambda: vector(toys.Count), jax_toys.Count])
def test_resets_count_in_no_statistic(env):
    run = train(env, steps=18, workers=0, out="run")
    assert (run.steps, run.episodes, run.updates, run.return_mean) == (18, 6, 3, 3)
    expected = {"return": 3, "length": 3, "ended": "terminated", "format": 1}
    assert lines_of("run/episodes.jsonl") == [
        expected | {"step": n} for n in (6, 6, 12, 12, 18, 18)
    ]
    reports = lines_of("run/metrics.jsonl")
    assert [(x["steps"], x["length_mean"]) for x in reports] == [(6, 3), (12, 3), (18, 3)]


def test_the_score_is_the_environments_own_return():
    agent = pl.A2C(hidden=(4,), rollout=4, scale_rewards=True, clip_rewards=True, curiosity=1.0)
    env = jax_toys.Count(reward=100.0)
    run = train(env, algo=agent, steps=60, out="run")
    assert run.return_mean == pl.evaluate(run, env).mean == 300
    assert {line["return"] for line in lines_of("run/episodes.jsonl")} == {300}


def test_a_callback_stops_the_run_and_nothing_is_written_without_save():
    seen = []

    def callback(metrics):
        seen.append(metrics["steps"])
        return False if len(seen) == 3 else None

    run = train(
        jax_toys.Count, steps="1M", workers=0, report_every=12, callback=callback, save=False
    )
    assert (seen, run.steps, run.stopped_by, run.path) == ([12, 24, 36], 36, "callback", None)
    assert not list(Path().iterdir())


def test_an_interrupt_returns_the_run_so_far_and_gives_the_signal_back():
    handler = signal.getsignal(signal.SIGINT)
    run = train(
        jax_toys.Count(), report_every=6, callback=lambda _: signal.raise_signal(signal.SIGINT)
    )
    assert (run.stopped_by, run.signal) == ("signal", signal.SIGINT)
    assert pl.load(run.path).origin.steps == run.steps > 0
    assert signal.getsignal(signal.SIGINT) is handler


def test_more_copies_of_an_existing_environment_are_refused():
    with pytest.raises(pl.UsageError, match="pass a function"):
        train(toys.Count(), envs=4)
