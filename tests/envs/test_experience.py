"""Every kind of environment gives the loop the same rows."""

from functools import partial

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from paceline import UsageError
from paceline.core.stop import Stop
from paceline.envs.crashes import Crashes
from paceline.loops.connect import connect
from tests.envs import jax_toys, toys
from tests.envs.driving import assert_same, experience, opened, vector

every_kind = pytest.mark.parametrize("kind", ["plain", "vector", "jax"])


def as_kind(kind, name):
    if kind == "jax":
        return getattr(jax_toys, name)()
    return vector(getattr(toys, name)) if kind == "vector" else getattr(toys, name)


@every_kind
def test_a_final_observation_has_its_own_row_and_the_reset_pays_nothing(kind):
    rows = experience(as_kind(kind, "Count"), 7)
    assert rows.observation[:, 1, 0].tolist() == [0, 1, 2, 3] * 2
    assert rows.reward[:, 1].tolist() == [0, 1, 1, 1] * 2
    assert rows.first[:, 1].tolist() == [True, False, False, False] * 2
    assert rows.last[:, 1].tolist() == rows.terminal[:, 1].tolist() == [0, 0, 0, 1] * 2


def test_one_environment_gives_the_same_rows_however_it_is_stepped():
    choices = np.random.default_rng(0).integers(2, size=(40, 4, 1), dtype=np.int32)
    play = partial(experience, rows=40, choices=choices, copies=4)
    expected = play(toys.Walk)
    assert expected.terminal.any()
    assert (expected.last & ~expected.terminal).any()
    assert_same(play(toys.Walk, workers=1), expected)
    assert_same(play(toys.Walk, workers=3), expected)
    assert_same(play(vector(toys.Walk, 4)), expected)
    assert_same(play(jax_toys.Walk()), expected)


@pytest.mark.parametrize("env", [toys.Count, jax_toys.Count])
@pytest.mark.parametrize(("limit", "terminal"), [(2, False), (3, True)])
def test_a_limit_truncates_unless_the_episode_terminates_on_that_step(env, limit, terminal):
    rows = experience(env, 2 * limit + 1, limit=limit)
    assert np.flatnonzero(rows.last[:, 0]).tolist() == [limit, 2 * limit + 1]
    assert rows.terminal[limit, 0] == terminal


def test_each_vector_env_is_asked_for_its_own_autoreset_mode():
    # Gymnasium may keep the mode in metadata that all of these share.
    envs = {mode: vector(toys.Count, autoreset_mode=mode) for mode in AutoresetMode}
    for mode, env in envs.items():
        with opened(env) as batch:
            assert batch.keeps_lockstep == (mode == AutoresetMode.NEXT_STEP)


@every_kind
def test_each_episode_draws_a_new_start(kind):
    rows = experience(as_kind(kind, "Draw"), 199)
    starts = rows.observation[rows.first]
    assert len(starts) == len(np.unique(starts)) == 100


@every_kind
def test_copies_and_seeds_share_no_stream_and_a_rerun_repeats_them(kind):
    zero, again, one = (experience(as_kind(kind, "Draw"), 7, seed=seed) for seed in (0, 0, 1))
    assert_same(again, zero)
    assert len(np.unique([zero.observation, one.observation])) == 2 * 8 * 2


@pytest.mark.parametrize("kind", ["plain", "vector"])
def test_a_final_observation_survives_an_environment_that_reuses_its_array(kind):
    env = vector(toys.OneArray, copy=False) if kind == "vector" else toys.OneArray
    assert experience(env, 7).observation[:, 0, 0].tolist() == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("buffers_are_host_memory", [True, False])
def test_large_observations_are_not_aliased(monkeypatch, buffers_are_host_memory):
    name = "paceline.runtime.callback._buffers_are_host_memory"
    monkeypatch.setattr(name, lambda: buffers_are_host_memory)
    seen = experience(toys.OneArray, 4, size=2**16).observation
    assert seen.min(axis=(1, 2)).tolist() == seen.max(axis=(1, 2)).tolist() == [0, 1, 2, 3, 0]


def test_a_first_observation_is_unchanged_when_the_board_is_overwritten():
    with opened(toys.OneArray, size=2**16) as batch:
        handed_over = jax.block_until_ready(
            jax.device_put(connect(batch, Stop(), Crashes()).reset(np.array([1, 2])))
        )
        batch.board.observations[0][:] = 9
        assert not np.asarray(handed_over[1]).any()


@every_kind
def test_dict_entries_are_matched_by_key(kind):
    seen = experience(as_kind(kind, "Shuffled"), 3).observation
    assert seen["a"][:, 0, 0].tolist() == [0, 1, 2, 3]
    assert seen["b"][:, 0, 0].tolist() == [0, -1, -2, -3]


@pytest.mark.parametrize("kind", ["plain", "vector"])
def test_entries_of_text_are_left_out(kind):
    seen = experience(as_kind(kind, "Instructed"), 3).observation
    assert jax.tree.map(lambda x: x[:, 0, 0].tolist(), seen) == {"view": {"at": [0, 1, 2, 3]}}


@pytest.mark.parametrize(
    "env",
    [
        toys.MaskInInfo,
        toys.MaskInObservation,
        lambda: gym.Wrapper(toys.MaskByMethod()),
        lambda: vector(toys.MaskInInfo),
        lambda: vector(toys.MaskInObservation),
        lambda: vector(toys.MaskByMethod),
        jax_toys.Masked,
    ],
)
def test_a_mask_is_found_wherever_it_is_offered(env):
    masks = experience(env, 4).mask[[0, 1, 2, 4], 1]
    np.testing.assert_array_equal(masks, np.eye(4)[[0, 1, 2, 0]])


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(("at", "problem"), [(0, "not on every step"), (1, "reset.. does not")])
def test_a_mask_that_comes_and_goes_is_refused(batched, at, problem):
    class Fickle(toys.MaskInInfo):
        def info(self):
            return super().info() if self.count == at else {}

    with pytest.raises(UsageError, match=problem):
        experience(vector(Fickle) if batched else Fickle, 1)


@pytest.mark.parametrize(
    ("outcome", "problem"),
    [
        ((np.zeros(1), 0.0, False, {}), "five values"),
        ((np.zeros(1), None, False, False, {}), "one number, not None"),
        ((np.zeros(1), np.ones(2), False, False, {}), "one number"),
        ((np.zeros(2), 0.0, False, False, {}), r"observation has shape \(2,\)"),
        ((None, 0.0, False, False, {}), "observation is missing"),
    ],
)
def test_a_malformed_step_is_explained(outcome, problem):
    env = toys.Count()
    env.step = lambda action: outcome
    with pytest.raises(UsageError, match=problem):
        experience(env, 1)


@pytest.mark.parametrize("reward", [2, np.int64(2), np.float64(2), np.array([2.0]), np.array(2)])
def test_a_reward_may_be_any_one_number(reward):
    assert experience(toys.Count(reward=reward), 1).reward.tolist() == [[0], [2]]
