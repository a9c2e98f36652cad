import numpy as np
import pytest

import paceline as pl
from tests.envs.driving import assert_same
from tests.runs.running import final_state, lines_of, train


def test_it_starts_from_the_weights_and_warms_up_with_them():
    agent = pl.DQN(hidden=(16,), warmup=200, learning_rate=3e-3, updates_per_step=1.0)
    parent = train("jax/CartPole-v1", algo=agent, envs=1, steps=6000, out="parent")
    options = {"from_": "parent", "steps": 1500, "settings": {"warmup": 2000}, "quiet": True}
    child = pl.train("CartPole-v1", out="child", workers=0, **options)
    assert child.updates == 0
    assert_same(child.policy.state.agent.weights, parent.policy.state.agent.weights)
    assert child.policy.state.normalizer[0].rows[1] == parent.steps + child.steps
    state = final_state("child")
    name = "head.layers.0.weight"
    assert_same(state[f"learner.agent.targets.{name}"], state[f"learner.agent.weights.{name}"])
    # Random actions last about 22 steps.
    assert np.mean([line["return"] for line in lines_of("child/episodes.jsonl")]) > 60
    assert pl.train("CartPole-v1", out="child", resume=True, **options).steps == child.steps


def test_another_algorithm_may_take_a_network_but_other_spaces_or_shapes_are_refused():
    train("jax/CartPole-v1", steps=8, out="parent")
    options = {"from_": "parent", "steps": 8, "save": False, "quiet": True}
    assert pl.train("jax/CartPole-v1", "impala", **options).policy.agent.hidden == (4,)
    with pytest.raises(pl.UsageError, match="observation space"):
        pl.train("jax/Acrobot-v1", **options)
    with pytest.raises(pl.UsageError, match="does not fit this network"):
        pl.train("jax/CartPole-v1", settings={"hidden": [5]}, **options)
