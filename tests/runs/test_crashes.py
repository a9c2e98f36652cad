"""An environment that fails is rebuilt, in training and in evaluation."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import paceline as pl
from tests.envs import jax_toys, toys
from tests.envs.driving import assert_same, vector
from tests.policy.untrained import untrained_for
from tests.runs.running import checkpoints, lines_of, train

REPORTS = {
    "raise": "ZeroDivisionError: the simulator broke",
    "segfault": "(Segmentation fault",
    "exit": "exit status 7",
    "hang": "The environment hung",
    "nan": "the reward is NaN",
    "infinity": "observation is NaN or infinite",
}
QUICK = {"step_timeout": 0.3, "eval_episodes": 0}


def endings(run="run"):
    return {(x["return"], x["length"], x["ended"]) for x in lines_of(f"{run}/episodes.jsonl")}


@pytest.mark.parametrize("how", REPORTS)
def test_training_goes_on_and_the_cause_is_shown_once(how, capsys):
    env = partial(toys.Failing, how, after=19)
    run = train(env, steps=100, workers=1, out="run", settings=QUICK)
    assert run.crashes == lines_of("run/metrics.jsonl")[-1]["crashes"] >= 2
    assert endings() == {(3, 3, "terminated")}
    assert capsys.readouterr().err.count(REPORTS[how]) == 1
    # Were the broken row learned from, its zero or infinity would show in the statistics.
    assert 0.9 < run.policy.state.normalizer[0].mean[0] < 1


@pytest.mark.parametrize("how", ["raise", "nan"])
def test_the_broken_step_is_dropped_and_the_others_are_kept_with_any_workers(how):
    env = partial(toys.Failing, how, after=19)
    here, apart = (train(env, steps=100, workers=n, save=False) for n in (0, 2))
    assert_same(here.policy.state, apart.policy.state)
    # Each crash cuts off an episode of one step, and the last two are under way.
    assert 0 <= here.steps - 3 * here.episodes - here.crashes <= 4
    assert here.crashes == 4


@pytest.mark.parametrize(
    ("env", "workers"),
    [
        (partial(toys.Failing, "segfault", after=19), 1),
        (partial(toys.Failing, "nan", after=19), 0),
        (lambda: vector(partial(toys.Failing, "nan", after=19)), 0),
        (lambda: vector(partial(toys.Failing, "nan", after=19), autoreset_mode="SameStep"), 0),
        (jax_toys.Failing(), None),
    ],
    ids=["worker", "here", "vector", "same-step", "jax"],
)
def test_a_crash_reward_ends_the_episode(env, workers):
    run = train(env, steps=100, workers=workers, out="run", settings={"crash_reward": -50})
    assert endings() == {(3, 3, "terminated"), (-49, 2, "terminated")}
    assert [x["return"] for x in lines_of("run/episodes.jsonl")].count(-49) == run.crashes


def test_a_vector_environment_that_raises_is_made_again():
    run = train(lambda: vector(partial(toys.Failing, after=19)), steps=100, workers=0, out="run")
    assert (run.crashes, endings()) == (2, {(3, 3, "terminated")})


def test_a_crash_is_learned_as_a_truncation_and_not_as_death():
    agent = pl.A2C(hidden=(), rollout=8, gamma=0.9, scale_rewards=False, normalize=False)

    class Blind(toys.Failing):
        def observe(self):
            return np.float32([0])

    settings = {"learning_rate": {"start": 0.1, "end": 0}, "max_crashes": 999}
    env = partial(Blind, after=12, length=None)
    run = train(env, algo=agent, steps=6000, workers=0, save=False, settings=settings)
    assert run.policy.value([0]) == pytest.approx(10, abs=0.2)


def test_past_the_budget_the_run_is_saved_and_can_be_resumed(capsys):
    env = partial(toys.Failing, after=19, for_good=True)
    with pytest.raises(ZeroDivisionError) as raised:
        train(env, steps=100, workers=0, out="run", settings={"max_crashes": 2})
    assert raised.traceback[-1].path.name == "toys.py"
    assert "3 times in a row" in capsys.readouterr().err
    assert pl.load("run").origin.steps == int(checkpoints("run")[-1].stem) == 38
    Path("broken").unlink()
    run = train(partial(toys.Failing, after=999), steps=100, out="run", resume=True)
    assert (run.crashes, endings()) == (5, {(3, 3, "terminated")})
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(run.policy.state))


def test_one_that_never_worked_is_not_tried_again_and_its_folder_stays_free():
    with pytest.raises(pl.EnvError, match=r"(?s)Traceback.*toys\.py.*the simulator broke"):
        train(partial(toys.Failing, after=0), workers=1, out="run")
    assert pl.load("run").origin.steps == 0
    assert train(toys.Count, steps=12, workers=0, out="run", seed=5).steps == 12


def test_one_that_fails_in_every_ending_has_never_worked():
    env = partial(toys.Failing, after=19, length=20)
    with pytest.raises(ZeroDivisionError):
        train(env, steps=2000, workers=0, save=False)
    with pytest.raises(ZeroDivisionError), pytest.warns(UserWarning, match="starts afresh"):
        pl.evaluate(untrained_for(toys.Count), env, episodes=3, workers=0)


def test_a_jax_environment_that_always_fails_meets_the_budget():
    with pytest.raises(pl.EnvError, match="reward is NaN"):
        train(jax_toys.Failing(chance=1.0), save=False)


@pytest.mark.parametrize("how", ["raise", "segfault", "nan"])
@pytest.mark.parametrize(("reward", "cut"), [(None, 1), (-50, -49)])
def test_evaluation_goes_on_and_counts_the_crashes(how, reward, cut):
    env, settings = partial(toys.Failing, how, after=4), {"crash_reward": reward}
    with pytest.warns(UserWarning, match="starts afresh"):
        result = pl.evaluate(untrained_for(toys.Count), env, episodes=4, envs=1, settings=settings)
    assert (result.returns, result.crashes) == ([3, cut, 3, cut], 2)


def test_an_evaluation_whose_environment_never_worked_fails():
    with pytest.raises(pl.EnvError, match="reward is NaN"):
        pl.evaluate(untrained_for(toys.Count), toys.Failing("nan", after=0))
