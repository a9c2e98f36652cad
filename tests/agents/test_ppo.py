from dataclasses import dataclass

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

import paceline as pl
from paceline.agents.minibatches import Minibatches
from paceline.loops.loop import Limits
from tests.agents.everything import Everything
from tests.loops.harness import Counting, lockstep


@dataclass(frozen=True, kw_only=True)
class Audited(pl.PPO):
    """Reports how far the stored log-probabilities are from those of a second pass."""

    def update(self, state, unroll, key, clock):
        policy, _ = self.evaluate(state.weights, unroll)
        gaps = abs(policy.log_prob(unroll.actions) - unroll.extras.log_prob) * unroll.weight
        update = super().update(state, unroll, key, clock)
        return update._replace(metrics=update.metrics | {"gap": gaps.max()})


def test_the_environment_gets_clipped_actions_and_the_ratio_stays_one():
    taken = []

    class Narrow(gym.Env):
        observation_space = action_space = Box(-0.1, 0.1, (1,))

        def reset(self, *, seed=None, options=None):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            taken.append(float(action[0]))
            return action, 1.0, False, False, {}

    agent = Audited(learning_rate=0, initial_std=10, hidden=(), rollout=32, normalize=False)
    metrics = lockstep(Narrow(), agent).advance(Limits(rows=32)).metric_sums
    assert (min(taken), max(taken)) == pytest.approx((-0.1, 0.1))
    assert metrics["gap"] < 1e-5
    assert metrics["kl"] == pytest.approx(0, abs=1e-6)
    assert metrics["clip_fraction"] == 0


def test_learning_sees_what_acting_saw_with_every_option_on():
    options = {"memory": "lstm", "memory_size": 4, "history": 3, "hidden": (), "epochs": 1}
    agent = Audited(rollout=7, learning_rate=0.05, **options)
    loop = lockstep(lambda: TimeLimit(Everything("any"), 6), agent, envs=2)
    loop.advance(Limits(rows=7))  # the first rollout was acted on before there were statistics
    assert loop.advance(Limits(rows=70)).metric_sums["gap"] < 1e-3
    assert loop.updates == 11


@pytest.mark.parametrize(("rollout", "batch_size", "per_epoch"), [(65, 64, 2), (6, 2, 3)])
def test_every_epoch_trains_and_a_remainder_does_no_harm(rollout, batch_size, per_epoch):
    agent = pl.PPO(rollout=rollout, batch_size=batch_size, epochs=3, hidden=())
    loop = lockstep(Counting(100), agent)
    loop.advance(Limits(rows=rollout))
    state = loop.state.learner.agent
    assert state.optimizer.count == 3 * per_epoch
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.weights))


@pytest.mark.parametrize(("size", "sequence"), [(64, 1), (7, 1), (1, 1), (8, 4), (500, 32)])
def test_each_pass_visits_each_row_once(size, sequence):
    def learn(visits, rows, weight):
        return visits.at[rows].add(weight), {}

    rows = jnp.arange(65).reshape(13, 5)
    passes = Minibatches(epochs=3, size=size, sequence=sequence)
    visits, _ = passes.run(learn, jnp.zeros(65), rows, jnp.ones((13, 5)), jax.random.key(0))
    assert visits.tolist() == [3] * 65


def test_a_minibatch_of_padding_takes_no_step():
    rows, weight = jnp.zeros((4, 1)), jnp.array([[1.0], [0], [0], [1]])
    passes = Minibatches(epochs=2, size=1)
    taken, _ = passes.run(lambda n, *_: (n + 1, {}), jnp.int32(0), rows, weight, jax.random.key(0))
    assert taken == 4
