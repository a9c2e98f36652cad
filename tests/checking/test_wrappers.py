import gymnasium as gym
import pytest
from gymnasium import wrappers

from paceline.checking.check import check
from paceline.envs.wrappers import deployed_wrappers
from tests.checking import flawed


def wrapped():
    env = wrappers.ClipAction(gym.make("Pendulum-v1"))
    env = wrappers.RecordEpisodeStatistics(wrappers.NormalizeReward(env))
    return wrappers.FrameStackObservation(wrappers.NormalizeObservation(env), 2)


NAMES = ("ClipAction", "NormalizeObservation", "FrameStackObservation")


def test_wrappers_of_observations_and_actions_are_named_from_the_inside_out():
    assert deployed_wrappers(wrapped()) == NAMES
    assert deployed_wrappers(gym.make("CartPole-v1")) == deployed_wrappers(flawed.JaxSound()) == ()


def test_any_wrapper_that_changes_a_space_is_named():
    env = flawed.Bonus(flawed.Sound())
    env.action_space = gym.spaces.Discrete(3)
    assert deployed_wrappers(env) == ("Bonus",)


def test_a_vector_environment_has_its_copies_wrappers_and_its_own():
    env = wrappers.vector.FlattenObservation(gym.vector.SyncVectorEnv([wrapped]))
    env = wrappers.vector.RecordEpisodeStatistics(env)
    assert deployed_wrappers(env) == (*NAMES, "FlattenObservation")


@pytest.mark.usefixtures("brief")
def test_check_sees_which_plain_wrappers_change_something_and_leaves_them_as_they_were():
    env = flawed.Skipping(flawed.Bonus(flawed.Halving(flawed.Sound())))
    report = check(env)
    assert report.wrappers == ("Halving", "Skipping")
    assert "Halving, then Skipping" in str(report)
    assert not any("step" in vars(layer) for layer in (env, env.env, env.unwrapped))
