import pytest

import paceline as pl
from paceline.agents import presets
from paceline.agents.registry import ALGORITHMS
from paceline.runs.resolving import resolve


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_preset_is_valid_and_one_is_the_papers(algorithm):
    assert "paper" in presets.of(algorithm)
    for name in presets.of(algorithm):
        config = resolve({"env": "CartPole-v1", "algo": algorithm, "preset": name}, {}, None)
        assert config.agent == type(config.agent).preset(name)


def test_a_preset_takes_changes():
    agent = pl.PPO.preset("CartPole-v1", gamma=0.9)
    assert (agent.gamma, agent.rollout) == (0.9, 32)


def test_one_step_actor_critic_is_a2c():
    assert pl.A2C.preset("one-step").rollout == 1


@pytest.mark.parametrize("env", ["CartPole-v1", "jax/CartPole-v1", "envpool/CartPole-v1"])
def test_implementations_of_a_task_share_its_preset(env):
    assert presets.matching("ppo", env) == "CartPole-v1"
