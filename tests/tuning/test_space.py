import dataclasses

import pytest

import paceline as pl
from paceline.agents import presets, registry
from paceline.tuning.adviser import Adviser
from paceline.tuning.outcome import Record, Trial
from paceline.tuning.scoring import Stage
from paceline.tuning.space import Space, search_table


def space_of(agent, own=None, fixed=()):
    return Space(agent, search_table(agent, own or {}, fixed))


@pytest.mark.parametrize("name", registry.ALGORITHMS)
def test_samples_are_valid_from_every_preset(name):
    cls = registry.agent_class(name)
    for start in (cls(), *map(cls.preset, presets.of(name))):
        adviser = Adviser(space_of(start), [], seed=0)
        tried = [dataclasses.replace(start, **adviser.propose(n).settings) for n in range(12)]
        assert tried[0] == start
        assert len(set(tried)) == 12


def test_a_table_adds_replaces_and_removes_and_what_is_set_stays():
    own = {"hidden": [[4], [8, 8]], "epochs": {"low": 30, "high": 31}, "clip": False}
    adviser = Adviser(space_of(pl.PPO(), own, fixed=["gamma"]), [], seed=0)
    samples = [adviser.propose(n).settings for n in range(1, 20)]
    assert {tuple(x["hidden"]) for x in samples} == {(4,), (8, 8)}
    assert {x["epochs"] for x in samples} == {30, 31}
    assert not samples[0].keys() & {"clip", "gamma"}


def test_a_schedule_keeps_its_shape():
    space = space_of(pl.PPO(learning_rate=pl.Linear(1e-3, 1e-4, fraction=0.5)))
    assert space.starting_point()["learning_rate"] == 1e-3
    changed = space.changes({"learning_rate": 4e-3})["learning_rate"]
    assert changed == pytest.approx({"start": 4e-3, "end": 4e-4, "fraction": 0.5})


@pytest.mark.parametrize(
    ("own", "complaint"),
    [
        ({"gama": [0.9]}, "Did you mean 'gamma'"),
        ({"gamma": [0.9, 2]}, "gamma cannot be 2"),
        ({"gamma": 0.9}, "a list of choices"),
        ({"gamma": {"low": 0.9, "high": 0.8}}, "low below high"),
        ({"entropy": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"epochs": {"low": 1.5, "high": 3}}, "epochs cannot be 1.5"),
    ],
)
def test_a_bad_space_is_refused_by_name(own, complaint):
    with pytest.raises(pl.UsageError, match=complaint):
        space_of(pl.PPO(), own)


def test_a_rebuilt_study_prunes_what_is_below_the_median_but_never_the_start():
    ended = [Trial(n, {}, {}, scores=[n], progress={0: n}) for n in range(1, 6)]
    adviser = Adviser(space_of(pl.A2C()), ended, seed=0)
    verdicts = [
        adviser.is_promising(adviser.propose(number), Stage(0, value))
        for number, value in [(6, 2.0), (7, 4.0), (0, 2.0)]
    ]
    assert verdicts == [False, True, True]


def test_the_best_is_complete_and_has_to_beat_the_start():
    trials = [Trial(1, {}, {}, scores=[5]), Trial(0, {}, {}, scores=[5])]
    assert Record(trials=[*trials, Trial(2, {}, {}, "pruned", [9])]).best.number == 0


def test_a_good_start_does_not_shield_a_poor_score():
    ended = [Trial(n, {}, {}, scores=[n], progress={0: n, 1: n}) for n in range(1, 6)]
    adviser = Adviser(space_of(pl.A2C()), ended, seed=0)
    trial = adviser.propose(6)
    assert adviser.is_promising(trial, Stage(0, 9.0))
    assert not adviser.is_promising(trial, Stage(1, 2.0))
