import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import paceline as pl
from tests.envs import toys
from tests.policy.untrained import untrained, untrained_for

VECTOR = Box(-1, 1, (2,))


@pytest.mark.parametrize(
    "space",
    [
        Discrete(3, start=-1),
        Box(0.1, 0.3, (2, 2), np.float64),
        Dict(
            counts=MultiDiscrete([[2, 3]], start=[[5, -5]]),
            flags=MultiBinary((2, 2)),
            rest=Tuple([Box(-2, 2, (), np.float32), Box(0, 9, (2,), np.int8), Discrete(2)]),
            wide=Box(0, np.inf, (1,)),
            half=Box(0.1, 0.3, (1,), np.float16),
        ),
    ],
    ids=lambda space: type(space).__name__,
)
def test_actions_are_members_of_the_action_space(space):
    policy = untrained(VECTOR, space)
    policy.seed(0)
    for explore in [False, *[True] * 30]:
        assert policy.act([0.5, -0.5], explore=explore)[0] in space


@pytest.fixture(scope="module")
def masked():
    return untrained(VECTOR, Discrete(4), "info")


def test_acting_is_greedy_unless_it_explores_and_a_seed_repeats_that(masked):
    def play(seed, explore):
        masked.seed(seed)
        return [masked.act([0, 0], mask=[1] * 4, explore=explore)[0] for _ in range(30)]

    assert len({*play(0, False), *play(1, False)}) == 1
    assert play(0, True) == play(0, True) != play(1, True)


@pytest.mark.parametrize("explore", [False, True])
def test_only_allowed_actions_are_chosen(masked, explore):
    chosen = [masked.act([0, 0], mask=mask, explore=explore)[0] for mask in np.eye(4)]
    assert chosen == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("mask", "message"),
    [(None, "Pass it as mask="), ([1, 1], "2 entries.*4 choices"), ([0] * 4, "allows no action")],
)
def test_a_masked_policy_needs_a_usable_mask(masked, mask, message):
    with pytest.raises(pl.UsageError, match=message):
        masked.act([0, 0], mask=mask)


def test_a_value_needs_no_mask(masked):
    assert masked.value([0, 1]) == masked.value([0, 1], mask=[1, 0, 0, 0]) != masked.value([1, 0])


def test_a_mask_in_place_of_the_memory_is_refused(masked):
    with pytest.raises(pl.UsageError, match="memory is the second value"):
        masked.act([0, 0], np.ones(4))


def test_a_mask_in_the_observation_is_used_unasked():
    policy = untrained_for(toys.MaskInObservation, mask_source="observation")
    assert [policy.act({"action_mask": mask})[0] for mask in np.eye(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("settings", [{"memory": "gru", "memory_size": 4}, {"history": 2}])
def test_memory_carries_an_episode_and_can_be_used_again(settings):
    policy = untrained(VECTOR, Box(-np.inf, np.inf, (1,)), **settings)
    fresh = policy.act([0, 0])[0]
    memories = [policy.act([cue, cue])[1] for cue in (-1, 1)]
    left, right, again = (policy.act([0, 0], memories[i])[0] for i in (0, 1, 0))
    assert left == again != right
    assert policy.value([0, 0], memories[0]) != policy.value([0, 0], memories[1])
    assert policy.act([0, 0])[0] == fresh


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"place": np.zeros((1, 2))}, r"\['place'\] has shape \(1, 2\)"),
        ({"place": None}, r"\['place'\] is missing"),
        ({"place": "left"}, "not an array of numbers"),
        ({"place": [0, np.nan]}, "NaN or infinite"),
        ({"room": 3}, r"\['room'\] is outside Discrete\(3\)"),
        ({"room": 0.5}, "do not fit"),
        ({"light": [256]}, "do not fit uint8"),
    ],
)
def test_a_bad_observation_is_refused_by_name(change, message):
    space = Dict(place=VECTOR, room=Discrete(3), light=Box(0, 255, (1,), np.uint8))
    with pytest.raises(pl.UsageError, match=message):
        untrained(space, Discrete(2)).act({"place": [0, 0], "room": 0, "light": [0]} | change)


def test_dict_entries_are_matched_by_key_before_and_after_saving():
    policy = untrained_for(toys.Shuffled)
    policy.save("new/folder/policy.safetensors")
    expected = policy.value({"a": [1], "b": [2]})
    for each in (policy, pl.load("new/folder")):
        assert each.value({"b": [2], "a": [1]}) == expected != each.value({"b": [1], "a": [2]})
