from functools import partial

import gymnasium as gym
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.vector import SyncVectorEnv

import paceline as pl
from paceline.core.seeds import Stream, derive_seeds
from paceline.loops.episodes import ENDLESS_AFTER
from tests.envs import jax_toys, toys
from tests.envs.driving import vector
from tests.policy.untrained import untrained_for


@pytest.fixture(scope="module")
def policy():
    return untrained_for(toys.Count)


@pytest.mark.parametrize("env", [toys.Count, lambda: vector(toys.Count), jax_toys.Count])
def test_returns_and_lengths_are_those_of_whole_episodes(policy, env):
    result = pl.evaluate(policy, env, episodes=5, workers=0)
    assert (result.returns, result.lengths, result.cut) == ([3] * 5, [3] * 5, 0)


def test_short_episodes_are_not_favoured(policy):
    env = SyncVectorEnv([partial(toys.Count, 1, 0.0), partial(toys.Count, 100, 1.0)])
    result = pl.evaluate(policy, env, episodes=10)
    assert (result.mean, result.std, len(result.returns)) == (50, 50, 10)


def test_the_seed_alone_decides_the_episodes_and_they_match_acting_by_hand():
    env = gym.make("Pendulum-v1", max_episode_steps=9)
    origin = {"env": "Pendulum-v1", "env_is_id": True, "max_episode_steps": 9}
    policy = untrained_for(env, origin=origin, memory="gru", memory_size=4)
    expected = []
    for seed in derive_seeds(7, Stream.EVALUATION_ENVS, 3).tolist():
        observation, memory, total = env.reset(seed=seed)[0], None, 0
        for _ in range(9):
            action, memory = policy.act(observation, memory)
            observation, reward, *_ = env.step(action)
            total += reward
        expected.append(total)
    for envs, workers in ((1, 0), (2, 1)):
        result = pl.evaluate(policy, episodes=3, seed=7, envs=envs, workers=workers)
        assert result.returns == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("env", [toys.Count, jax_toys.Count])
def test_an_endless_episode_is_cut_with_a_warning(policy, env):
    with pytest.warns(UserWarning, match="1 of 1 episodes had not ended"):
        result = pl.evaluate(policy, env(length=-1), episodes=1)
    assert (result.returns, result.cut) == ([ENDLESS_AFTER], 1)


def test_a_limit_cuts_the_episodes_of_a_vector_environment(policy):
    env = vector(partial(toys.Count, length=-1))
    result = pl.evaluate(policy, env, episodes=3, max_episode_steps=7)
    assert (result.returns, result.cut) == ([7] * 3, 0)


def test_the_arguments_of_the_run_apply_again_under_those_that_are_given():
    name = f"{toys.__file__}:Count"
    policy = untrained_for(toys.Count, origin={"env": name, "env_args": {"length": 5, "reward": 2}})
    assert pl.evaluate(policy, name, episodes=1, workers=0, env_args={"reward": 3}).mean == 15


def test_they_apply_to_the_class_itself_too():
    policy = untrained_for(toys.Count, origin={"env": "Count", "env_args": {"length": 7}})
    assert pl.evaluate(policy, toys.Count, episodes=1, workers=0).lengths == [7]


def test_a_given_limit_beats_one_among_the_arguments_of_the_run():
    origin = {"env": "Pendulum-v1", "env_is_id": True, "env_args": {"max_episode_steps": 3}}
    policy = untrained_for(gym.make("Pendulum-v1"), origin=origin)
    assert pl.evaluate(policy, episodes=1).lengths == [3]
    assert pl.evaluate(policy, episodes=1, max_episode_steps=5).lengths == [5]


def test_masks_are_used_and_required():
    policy = untrained_for(toys.Masked, mask_source="info")
    assert pl.evaluate(policy, toys.MaskByMethod, episodes=9, workers=0, explore=True).mean == 3
    with pytest.raises(pl.UsageError, match="gives none"):
        pl.evaluate(policy, toys.Masked, workers=0)


@pytest.mark.parametrize(("env", "kind"), [(toys.Process, "observation"), (toys.Masked, "action")])
def test_an_environment_with_other_spaces_is_refused(policy, env, kind):
    with pytest.raises(pl.UsageError, match=f"policy's {kind} space"):
        pl.evaluate(policy, env, workers=0)


def test_the_part_of_a_space_that_differs_is_named():
    wider = toys.Shuffled()
    wider.observation_space = Dict(a=Box(-9, 9, (1,)), b=Box(-9, 9, (2,)))
    with pytest.raises(pl.UsageError, match=r"space at \['b'\] is Box\(-9.0, 9.0, \(1,\)"):
        pl.evaluate(untrained_for(toys.Shuffled), wider)
