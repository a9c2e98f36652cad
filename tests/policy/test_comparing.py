"""Intervals, groups of seeds, --against and --vary."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import paceline as pl
from paceline.evaluation import Comparison, Evaluation, GroupEvaluation, compare, vary
from paceline.evaluation.results import pooled
from tests.cli.calling import TOYS, paceline
from tests.envs import toys
from tests.policy.untrained import untrained_for

QUICKLY = "--episodes 2 --workers 0 --max-episode-steps 5"


def scored(*returns):
    return Evaluation(list(returns), [1] * len(returns), 0)


def group_of(means):
    seeds = {seed: scored(mean, mean) for seed, mean in means.items()}
    return GroupEvaluation(**vars(pooled(seeds.values())), seeds=seeds, missing={})


def trained_on(env, hidden=8, **origin):
    origin |= {"env": env, "env_is_id": True}
    return untrained_for(gym.make(env), origin=origin, hidden=(hidden,))


@pytest.mark.parametrize(("count", "t"), [(2, 12.7062), (5, 2.7764), (20, 2.093), (10**5, 1.96)])
def test_the_interval_of_a_mean_agrees_with_students_table(count, t):
    values = np.arange(count, dtype=float)
    low, high = scored(*values.tolist()).interval
    margin = t * values.std(ddof=1) / count**0.5
    assert (values.mean() - low, high - values.mean()) == pytest.approx((margin,) * 2, rel=1e-4)


def test_one_sample_has_no_interval():
    assert scored(3).interval is None
    assert group_of({0: 3}).interval is None


def test_pairing_removes_what_the_episodes_share():
    versus = Comparison(scored(1, 102, 203), scored(0, 100, 200))
    assert (versus.difference, versus.interval) == (2, scored(1, 2, 3).interval)


def test_a_group_is_summed_up_without_its_outliers_and_paired_by_seed():
    means = {0: -900, 1: 10, 2: 20, 3: 50}
    ours, theirs = group_of(means | {4: 0}), group_of({k: v - 3 for k, v in means.items()})
    assert (theirs.score, theirs.interval[0] < 12 < theirs.interval[1]) == (12, True)
    versus = Comparison(ours, theirs)
    assert (versus.seeds, versus.difference) == ([0, 1, 2, 3], 3)
    assert versus.interval == pytest.approx((3, 3))
    assert Comparison(scored(20, 20), theirs).difference == 8


def test_both_policies_play_the_same_seeds_in_the_task_of_the_first():
    expert, other = (trained_on("Pendulum-v1", env_args={"g": g}) for g in (2.0, 10.0))
    versus = compare(expert, other, episodes=3, workers=0, max_episode_steps=5)
    assert versus.run.returns == versus.against.returns  # their weights are the same
    assert len(set(versus.run.returns)) == 3


def test_two_policies_of_one_run_are_told_apart():
    for name in ("policy", "best"):
        untrained_for(toys.Count).save(f"a/{name}.safetensors")
    table = paceline(f"eval a {TOYS}:Count {QUICKLY} --against a --against-checkpoint best").out
    assert [line.split("  ")[0] for line in table.splitlines()[1:3]] == ["a (latest)", "a (best)"]


def test_vary_tables_each_combination():
    untrained_for(toys.Count).save("policy.safetensors")
    result = paceline(f"eval . {TOYS}:Count {QUICKLY} --vary length=2,4 --vary reward=.5 --json")
    *rows, last = result.lines
    assert [(row["changes"], row["mean"]) for row in rows] == [
        ({"length": 2, "reward": 0.5}, 1),
        ({"length": 4, "reward": 0.5}, 2),
    ]
    assert last == {"mean": 1.5, "std": 0.5, "returns": [1, 1, 2, 2], "vary": rows}


def test_gravity_is_an_argument_where_there_is_no_mujoco():
    def make(gravity=0):
        return toys.Count(reward=gravity)

    (row,) = vary(untrained_for(toys.Count), {"gravity": [-2]}, make, episodes=1, workers=0)
    assert row.run.mean == -6


def test_the_physics_of_a_run_applies_again_also_in_workers_and_can_be_varied():
    pytest.importorskip("mujoco")
    policy = trained_on("Hopper-v5", physics={"gravity": 3.0}, max_episode_steps=9)
    own = pl.evaluate(policy, episodes=2, workers=1).returns
    rows = vary(policy, {"gravity": [3, 1]}, episodes=2, workers=0)
    assert [row.run.returns == own for row in rows] == [True, False]
    with pytest.raises(pl.UsageError, match="physics cannot be"):
        vary(policy, {"gravity": [1, -1]}, workers=0)


def test_a_group_against_a_run_as_the_task_varies_keeps_a_failed_seed_in_sight():
    for seed, hidden in ((0, 8), (2, 4)):
        trained_on("Pendulum-v1", hidden).save(f"group/seed-{seed}/policy.safetensors")
    Path("group/seed-1").mkdir()
    with pytest.warns(UserWarning, match="Seed 1 is left out"):
        result = paceline(f"eval group {QUICKLY} --against group/seed-0 --vary g=1 --json")
    row, last = result.lines
    first, second = (row["seeds"][seed]["returns"] for seed in "02")
    assert (last["returns"], row["against"]["returns"]) == (first + second, first)
    assert row["difference"] == pytest.approx((np.mean(second) - np.mean(first)) / 2)
    assert (list(row["missing"]), row["difference"] != 0) == (["1"], True)
    for text in ("interquartile mean of 2 of 3 seeds", "There is no policy at group/seed-1"):
        assert text in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("a --vary g", "--vary takes KEY=A,B,C"),
        ("a --vary g=1,,2", "--vary takes KEY=A,B,C"),
        ("a --vary g=1 --vary g=2", "names g twice"),
        ("a --vary mass=1,2", "takes no argument 'mass'"),
        ("a --physics gravity=2", "this is PendulumEnv"),
        ("a --against b", "no seed in common"),
        ("a --checkpoint best", "No seed of a can be played. There is no policy at a/seed-0/best"),
        ("a --against a --against-checkpoint 5", "no policy for step 5"),
        ("a --against-checkpoint best", "needs --against"),
    ],
)
def test_a_mistake_gets_one_plain_message(options, message):
    for folder in ("a/seed-0", "b/seed-1"):
        trained_on("Pendulum-v1").save(f"{folder}/policy.safetensors")
    status, out, err = paceline(f"eval {options} {QUICKLY}")
    assert (status, out, message in err, err.count("\n")) == (2, "", True, 1)
