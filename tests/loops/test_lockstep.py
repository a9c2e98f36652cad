import itertools
import math

import jax.numpy as jnp
import pytest

import paceline as pl
from paceline.loops.loop import Limits
from paceline.maths import counter
from tests.loops.harness import Counting, copied, lockstep, same

SMALL = {"hidden": (8,), "batch_size": 16}


def test_the_reset_step_is_in_no_count_and_no_statistic():
    loop = lockstep(Counting(3), pl.PPO(rollout=12, gamma=0.0, epochs=1, **SMALL))
    chunk = loop.advance(Limits(rows=12))
    (observed,), rewards = loop.state.learner.normalizer, loop.state.learner.reward_scale
    assert (loop.steps, loop.updates) == (9, 1)
    assert (counter.to_int(observed.rows), observed.mean[0]) == (9, pytest.approx(1))
    assert (counter.to_int(rewards.rows), rewards.mean, rewards.variance) == (9, 1, 0)
    assert chunk.episodes.returns.tolist() == chunk.episodes.lengths.tolist() == [3, 3, 3]
    assert chunk.episodes.steps.tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        ("CartPole-v1", pl.PPO(rollout=16, epochs=2, memory="gru", memory_size=4, **SMALL)),
        ("jax/CartPole-v1", pl.DQN(warmup=20, buffer_size=100, prioritized=True, **SMALL)),
    ],
    ids=["rollouts", "replay"],
)
def test_where_the_loop_pauses_changes_nothing(env, agent):
    def trained(chunks):
        loop, left = lockstep(env, agent, envs=3), 100
        while left:
            left -= loop.advance(Limits(min(next(chunks), left))).rows
        assert loop.updates > 5
        return copied(loop.state.learner), loop.steps, loop.episodes

    assert same(trained(itertools.repeat(100)), trained(itertools.cycle([1, 7, 16])))


@pytest.mark.parametrize(("updates_per_step", "updates"), [(0.1, 24), (2.5, 600)])
def test_updates_follow_real_steps_after_the_warmup(updates_per_step, updates):
    agent = pl.DQN(warmup=60, updates_per_step=updates_per_step, buffer_size=500, **SMALL)
    loop = lockstep(Counting(3), agent, envs=2)
    loop.advance(Limits(rows=200))
    assert (loop.steps, loop.updates) == (300, updates)


def test_a_sample_of_padding_alone_makes_no_update():
    agent = pl.DQN(warmup=0, buffer_size=500, batch_size=1, updates_per_step=1, n_step=1)
    loop = lockstep(Counting(1), agent)  # every other row is padding
    loop.advance(Limits(rows=400))
    assert (loop.steps, loop.updates) == (200, pytest.approx(100, abs=25))
    assert loop.state.learner.agent.optimizer.count == loop.updates


def test_updates_that_diverge_leave_the_learner_as_it_was():
    loop = lockstep(Counting(3), pl.DQN(warmup=20, buffer_size=100, learning_rate=1e30, **SMALL))
    loop.advance(Limits(rows=16))
    before = copied(loop.state.learner)
    chunk = loop.advance(Limits(rows=400))
    assert not math.isfinite(chunk.metric_sums["q_loss"])
    assert chunk.rows < 400
    assert same(loop.state.learner, before)


def test_steps_and_schedules_hold_past_32_bits():
    agent = pl.DQN(warmup=0, buffer_size=100, learning_rate=pl.Linear(0.1, 0.0), **SMALL)
    loop = lockstep(Counting(3), agent, total_steps=2**31)
    loop.steps = 2**32 - 8
    loop.state = loop.state._replace(steps=jnp.asarray(counter.from_int(loop.steps)))
    before = copied(loop.state.learner.agent.weights)
    chunk = loop.advance(Limits(rows=16))
    assert (loop.steps - 2**32, loop.updates) == (4, 3)
    assert (chunk.episodes.steps - 2**32).tolist() == [-5, -2, 1, 4]
    assert same(loop.state.learner.agent.weights, before)  # the rate has stayed at its end
