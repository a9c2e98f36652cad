"""Every option with every algorithm. A run holds as many options as can go together."""

import jax
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import paceline as pl
from paceline.agents.registry import ALGORITHMS, agent_class
from paceline.loops.loop import Limits
from tests.agents.everything import Everything, OwnEncoder
from tests.loops.harness import copied, lockstep
from tests.thorough import quick

TINY = {
    "hidden": [6],
    "activation": "tanh",  # no unit is dead, so each weight has a gradient
    "memory_size": 4,
    "rollout": 8,
    "batch_size": 8,
    "epochs": 1,
    "sequence": 4,
    "burn_in": 2,
    "horizon": 3,
    "warmup": 16,
    "buffer_size": 64,
    "updates_per_step": 0.25,
}


def tiny(algorithm, **options):
    """The settings that this algorithm has, of those that are given."""
    settings = TINY | options
    if algorithm == "feudal":
        settings.pop("memory", None)
    return {key: settings[key] for key in settings if key in agent_class(algorithm).names()}


def task_for(algorithm):
    return "Pendulum-v1" if ALGORITHMS[algorithm].actions == "Box" else "CartPole-v1"


def unchanged(before, after):
    pairs = zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True)
    return [
        jax.tree_util.keystr(path)
        for (path, old), new in pairs
        if old.size and not (np.isfinite(new).all() and (old != new).any())
    ]


@pytest.mark.parametrize("algorithm", quick(ALGORITHMS, "ppo", "dqn"))
def test_lstm_history_curiosity_masks_and_nested_spaces_train_together(algorithm):
    replay = {"prioritized": True, "n_step": 3, "dueling": True, "exploration": "parameter"}
    settings = tiny(algorithm, memory="lstm", history=2, curiosity=0.1, **replay)
    kind = ALGORITHMS[algorithm].actions

    def make():
        return TimeLimit(Everything(kind), 6)

    loop = lockstep(make, agent_class(algorithm)(**settings), envs=2)

    def weights():
        return copied((loop.state.learner.agent.weights, loop.state.learner.curiosity.weights))

    before = weights()
    chunk = loop.advance(Limits(rows=120))
    loop.raise_failure()
    assert chunk.rows == 120
    assert loop.learner.spec.mask_source == (None if kind == "Box" else "info")
    assert unchanged(before, weights()) == []


@pytest.mark.parametrize("algorithm", quick(ALGORITHMS, "trpo", "sac"))
def test_a_gru_over_an_own_encoder_trains_and_loads_again(algorithm, tmp_path):
    settings = tiny(algorithm, memory="gru")
    if algorithm in ("ddpg", "td3"):
        settings["exploration"] = "ou"
    env, encoder = f"jax/{task_for(algorithm)}", OwnEncoder
    shared = {"max_episode_steps": 10, "envs": 2, "preset": "none", "quiet": True}
    run = pl.train(env, algorithm, settings=settings, encoder=encoder, steps=100, **shared)
    assert run.updates >= 3

    loaded = pl.load(run.path, encoder=encoder)
    names = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(loaded.state)]
    assert any(".layer.weight" in name for name in names)
    assert jax.tree.all(jax.tree.map(np.array_equal, loaded.state, run.policy.state))
    assert len(pl.evaluate(loaded, episodes=2).returns) == 2


@pytest.mark.parametrize("algorithm", quick(ALGORITHMS, "a2c", "ddpg"))
@pytest.mark.parametrize("package", ["gymnax", "envpool"])
def test_environments_of_optional_packages_train(algorithm, package):
    pytest.importorskip(package)
    # REINFORCE learns only from episodes that end within a rollout.
    agent = agent_class(algorithm)(**tiny(algorithm, rollout=64 if algorithm == "reinforce" else 8))
    loop = lockstep(f"{package}/{task_for(algorithm)}", agent, envs=2, total_steps=10_000)
    before = copied(loop.state.learner.agent.weights)
    loop.advance(Limits(rows=1100, updates=8))
    loop.raise_failure()
    assert unchanged(before, loop.state.learner.agent.weights) == []


def test_feudal_refuses_another_memory():
    with pytest.raises(pl.UsageError, match="FeUdal brings its own memory"):
        pl.Feudal(memory="lstm")
