import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from paceline.core.types import Action
from paceline.learner import history
from paceline.maths.trees import index
from paceline.replay.ring import Ring, Row
from paceline.replay.samplers import PrioritizedSampler, UniformSampler
from tests.rows import START, steps

NO_ACTION = Action(jnp.zeros((1, 1), jnp.int32), jnp.zeros((1, 0)))
KEY = jax.random.key(0)


def uniform(ring, length, columns):
    return UniformSampler(ring, length, columns)


def prioritized(ring, length, columns):
    return PrioritizedSampler(ring, length, columns, alpha=1.0, beta=1.0)


def filled(make_sampler, rows, capacity, length, columns=512):
    """The sampler, its state and the ring's state after each row."""
    ring = Ring(Row(NO_ACTION, None, index(rows, 0)), capacity)
    sampler = make_sampler(ring, length, columns)

    @jax.jit
    def push(state, stored, step):
        stored = ring.push(stored, Row(NO_ACTION, None, step))
        return sampler.admit(state, stored, 1), stored

    state, stored = sampler.init(), ring.init(index(rows, 0))
    for t in range(1, len(rows.first)):
        state, stored = push(state, stored, index(rows, t))
        yield sampler, state, stored


def numbered_episodes():
    """Each observation is 100 x episode + step."""
    numbers = [[100 * episode + step] for episode in range(1, 6) for step in range(4)]
    return steps("f..cf..t" * 2 + "f..c", observations=numbers)


@pytest.mark.parametrize("make_sampler", [uniform, prioritized])
@pytest.mark.parametrize("length", [1, 3])
def test_a_real_step_is_always_followed_by_its_own_outcome(make_sampler, length):
    draw, seen = None, set()
    for sampler, state, stored in filled(make_sampler, numbered_episodes(), 7, length):
        draw = draw or jax.jit(sampler.draw)
        unroll, _ = draw(state, stored, KEY, START)
        numbers, real = np.asarray(unroll.steps.observation[..., 0]), np.asarray(unroll.weight) > 0
        assert (numbers[1:][real] == numbers[:-1][real] + 1).all()
        seen |= set(numbers[1:][real].tolist())
    assert seen == {100 * episode + step for episode in range(1, 6) for step in (1, 2, 3)}


@pytest.mark.parametrize("make_sampler", [uniform, prioritized])
def test_replayed_history_never_spans_episodes(make_sampler):
    draw = None
    for sampler, state, stored in filled(make_sampler, numbered_episodes(), 7, length=3):
        draw = draw or jax.jit(lambda *given, s=sampler: history.stack(s.draw(*given).unroll, 3))
        unroll = draw(state, stored, KEY, START)
        frames = np.asarray(unroll.steps.observation)[:, np.asarray(unroll.weight[0]) > 0, :, 0]
        newest = frames[..., -1:]
        assert (frames == np.maximum(newest - np.array([2, 1, 0]), newest // 100 * 100)).all()


def test_priorities_set_probabilities_weights_and_the_entry_level():
    rows = steps("f.....", observations=np.arange(6)[:, None])
    sampler, state, stored = list(filled(prioritized, rows, 16, 1, columns=20_000))[3]
    state = sampler.rate(state, jnp.arange(1, 5), jnp.array([[1.0, -2, 3, 4]]))

    unroll, slots = sampler.draw(state, stored, KEY, START)
    assert_allclose(np.bincount(slots)[1:] / 20_000, [0.1, 0.2, 0.3, 0.4], atol=0.01)
    assert_allclose(unroll.weight[0], 1 / slots, rtol=1e-4)

    stored = sampler.ring.push(stored, Row(NO_ACTION, None, index(rows, 5)))
    _, slots = sampler.draw(sampler.admit(state, stored, 1), stored, KEY, START)
    assert (slots == 5).mean() == pytest.approx(4 / 14, abs=0.01)
