"""Members and the parameter server, called directly: all that needs no Ray running."""

from pathlib import Path

import jax
import numpy as np
import pytest

import paceline as pl
from paceline.cluster.members import Collector, Order, Posting, Trainee
from paceline.cluster.parameter_server import ParameterServer, compensated
from paceline.cluster.settings import ClusterSettings
from paceline.cluster.wire import Wire, to_host
from paceline.envs import sources
from paceline.learner.learner import Learner
from paceline.maths import counter
from paceline.streams.streaming import LearningStream, Plan
from tests.cli.calling import paceline
from tests.envs import jax_toys
from tests.envs.driving import opened

AGENT = pl.A2C(hidden=(4,), rollout=4, learning_rate=0.01)


def posting(agent, env=None, seed=0):
    source = sources.resolve(env or jax_toys.Draw())
    return Posting(source, sources.Request(2, 0, seed, {}, None), agent, 1000, 1, 5, None)


def stream_for(agent, **plan):
    with opened(jax_toys.Draw()) as batch:
        return LearningStream(Learner(agent, batch.spec), Plan(0, 1000, 2, acts=False, **plan))


def delivered(member, *order):
    delivery = member.work(*order)
    while delivery is None:
        delivery = member.work()
    return delivery


def state_of(stream):
    return stream.weights.assemble(stream.weights.latest.arrays)


def vector_of(stream):
    return np.concatenate([x.ravel() for x in jax.tree.leaves(state_of(stream).agent.weights)])


def test_an_actors_rows_are_those_that_the_learners_own_weights_would_give():
    agent = pl.PPO(hidden=(4,), rollout=8, memory="gru", history=2, epochs=1, learning_rate=0.0)
    stream, actor = stream_for(agent), Collector(posting(agent, seed=3))
    for version in range(3):
        acting = state_of(stream).for_acting()
        delivery = delivered(actor, Order(stream.steps, version), Wire(acting).pack(acting))
        stream.count(delivery.steps, delivery.episodes)
        stream.intake.add_columns([delivery.payload])
        stream.settle()
        assert stream.study.take_totals()[1]["kl"] == pytest.approx(0, abs=1e-7) or not version
    # Three steps and a reset to each episode.
    assert stream.steps == stream.intake.fates["learned"] == 36
    assert [episode.steps for episode in stream.finished] == [
        n for n in range(6, 37, 6) for _ in "ab"
    ]
    assert counter.to_int(state_of(stream).normalizer[0].rows) == 36


@pytest.fixture(scope="module")
def trainees():
    state = to_host(stream_for(AGENT).weights.latest.arrays)
    envs = (jax_toys.Count(), jax_toys.Count(length=2, reward=5.0))
    return [Trainee(posting(AGENT, env, seed), state) for seed, env in enumerate(envs)]


def serving(**settings):
    given = ClusterSettings(ray="local", learners=2, **settings)
    stream = stream_for(AGENT, intake=lambda *made: ParameterServer(*made, given))
    return stream, stream.intake


@pytest.mark.parametrize(("combine", "share"), [("async", 1), ("average", 0.5)])
def test_steps_are_summed_or_averaged_and_statistics_cover_all(trainees, combine, share):
    stream, server = serving(combine=combine)
    start, pushes = vector_of(stream), [delivered(x, *server.order(0)) for x in trainees]
    for taken in [pushes] if combine == "average" else [pushes[:1], pushes[1:]]:
        server.apply(taken)
    steps = [push.payload.weights for push in pushes]
    assert min(map(np.linalg.norm, steps)) > 0.01
    np.testing.assert_allclose(vector_of(stream), start + share * sum(steps), atol=1e-6)
    assert server.gauges()["staleness_max"] == (combine == "async")

    moments, rows = state_of(stream).normalizer[0], [push.steps for push in pushes]
    own = [trainee.loop.state.learner.normalizer[0] for trainee in trainees]
    mean = np.average([x.mean[0] for x in own], weights=rows)
    squares = np.average([x.variance[0] + x.mean[0] ** 2 for x in own], weights=rows)
    assert counter.to_int(moments.rows) == sum(rows)
    assert (moments.mean[0], moments.variance[0]) == pytest.approx((mean, squares - mean**2), 1e-5)


def test_only_a_late_step_is_compensated(trainees):
    stream, server = serving(combine="compensated", compensation=50.0)
    start, (first, late) = vector_of(stream), [delivered(x, *server.order(0)) for x in trainees]
    server.apply([first])
    np.testing.assert_allclose(vector_of(stream), start + first.payload.weights, atol=1e-6)
    server.apply([late])
    correction = vector_of(stream) - start - first.payload.weights - late.payload.weights
    assert correction @ first.payload.weights < -1e-4


def test_compensation_is_exact_where_the_squared_gradient_is_the_curvature():
    """For the loss exp(w), gradient and curvature are equal, and so is g * g / rms(g)."""
    rate, then, now = 0.1, np.array([0.3, -1.0]), np.array([0.31, -1.02])
    step = -rate * np.exp(then)
    corrected = compensated(step, now - then, step**2, strength=1.0)
    np.testing.assert_allclose(corrected, -rate * np.exp(now), rtol=3e-4)


def test_actors_explore_at_rates_in_equal_ratios():
    settings = ClusterSettings(ray="local", actors=3, actor_exploration=[0.4, 0.004])
    rates = [settings.for_actor(pl.DQN(), slot).epsilon for slot in range(3)]
    assert rates == pytest.approx([0.4, 0.04, 0.004])
    assert settings.for_actor(pl.DDPG(), 2).noise == pytest.approx(0.004)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--actors 2", "actors needs --ray"),
        ("--ray local", "needs --actors or --learners"),
        ("--algo a3c", "Add --ray local --learners N"),
        ("--ray local --actors 2 --learners 2", "Choose --actors or --learners"),
        ("--ray local --learners 2 --algo trpo", "Use --actors"),
        ("--ray local --actors 2 --set actor_exploration=[1,2]", "needs epsilon-greedy"),
        ("--ray local --actors 2 --set combine=average", "combine needs --learners"),
        ("--ray 127.0.0.1 --actors 2", "HOST:PORT"),
        ("--config theirs.toml", "a stored file never joins one"),
    ],
)
def test_a_mistake_is_refused_before_ray_starts(options, message):
    Path("theirs.toml").write_text('ray = "127.0.0.1:1"\nactors = 1')
    result = paceline(f"train CartPole-v1 {options}")
    assert (result.status, message in result.err) == (2, True)
