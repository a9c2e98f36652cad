"""Environments from optional packages."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from paceline import UsageError
from paceline.core.stop import Stop
from paceline.runs.resolving import resolve
from tests.envs.driving import assert_same, experience, opened


@pytest.fixture(params=["gymnax", "envpool"])
def family(request):
    pytest.importorskip(request.param)
    return request.param


def test_a_fall_is_terminal_and_keeps_its_final_observation(family):
    rows = experience(f"{family}/CartPole-v1", 15)
    end = rows.last[:, 0].argmax()
    assert rows.terminal[end, 0]
    assert abs(rows.observation[end, 0, 2]) > np.radians(12)
    assert rows.reward[: end + 2, 0].tolist() == [0, *[1] * end, 0]
    assert abs(rows.observation[end + 1, 0]).max() <= 0.05


def test_a_limit_is_not_terminal(family):
    rows = experience(f"{family}/Pendulum-v1", 7, limit=3)
    assert rows.last[:, 0].tolist() == [0, 0, 0, 1] * 2
    assert not rows.terminal.any()


def test_the_seed_decides_the_starts(family):
    zero, again, one = (experience(f"{family}/CartPole-v1", 1, seed=seed) for seed in (0, 0, 99))
    assert_same(again, zero)
    assert len(np.unique([zero.observation[0], one.observation[0]])) == 16


@pytest.mark.filterwarnings("error::UserWarning")
def test_opening_gives_no_warnings(family):
    assert experience(f"{family}/CartPole-v1", 1).first[0].all()


def test_mistakes_are_explained(family):
    with pytest.raises(UsageError, match="Did you mean 'CartPole-v1'"):
        opened(f"{family}/Cartpole-v1")
    with pytest.raises(UsageError, match="colour"):
        opened(f"{family}/CartPole-v1", colour=1)


def test_envpool_plays_the_episodes_of_the_seed_that_each_reset_gives():
    pytest.importorskip("envpool")
    starts = []
    with opened("envpool/CartPole-v1", seed=5) as batch:
        for seed in (5, 99, 5):
            assert not batch.reset(np.array([seed, 0]), False, Stop())
            starts.append(batch.board.observations[0].tolist())
            assert not batch.step(Stop())
    assert starts[0] == starts[2] != starts[1]


def test_an_envpool_task_without_a_limit_states_none():
    pytest.importorskip("envpool")
    with opened("envpool/Blackjack-v1") as batch:
        assert batch.spec.episode_limit is None


def test_minatar_gives_grids():
    pytest.importorskip("gymnax")
    assert experience("gymnax/Breakout-MinAtar", 2).observation.shape == (3, 2, 10, 10, 4)


def test_atari_has_the_standard_preprocessing():
    pytest.importorskip("ale_py")
    with opened("ALE/Breakout-v5", copies=1) as batch:
        assert batch.spec.observation_space == Box(0, 255, (84, 84), np.uint8)
        assert batch.spec.action_space == Discrete(4)
        batch.reset(np.array([1]), False, Stop())
        game = batch._local._envs[0].unwrapped.ale
        assert game.getFloat("repeat_action_probability") == 0.25
        before = game.getEpisodeFrameNumber()
        batch.board.actions[0][:] = 1  # serves the ball, and never moves
        batch.step(Stop())
        assert game.getEpisodeFrameNumber() == before + 4
        for _ in range(2000):
            if game.lives() < 5:
                break
            batch.step(Stop())
        assert (game.lives(), batch.board.phases[0]) == (4, 0)  # a lost life is no end


@pytest.mark.parametrize(("game", "continuous"), [("Backgammon", False), ("Pong", True)])
def test_atari_without_a_no_op_opens_and_its_limit_counts_steps(game, continuous):
    pytest.importorskip("ale_py")
    with opened(f"ALE/{game}-v5", 1, continuous=continuous, max_episode_steps=2) as batch:
        batch.reset(np.array([1]), False, Stop())
        for last in (False, True):
            assert not batch.step(Stop())
            assert batch.board.step().last[0] == last


@pytest.mark.parametrize("preset", [None, "none", "paper"])
def test_atari_stacks_frames_whatever_the_preset(preset):
    pytest.importorskip("ale_py")
    agent = resolve({"env": "ALE/Pong-v5", "algo": "dqn", "preset": preset}, {}, None).agent
    assert (agent.history, agent.clip_rewards) == (4, True)


def test_atari_memory_is_left_as_it_is():
    pytest.importorskip("ale_py")
    with opened("ALE/Breakout-v5", copies=1, obs_type="ram") as batch:
        assert batch.spec.observation_space.shape == (128,)
