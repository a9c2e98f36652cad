import functools
import signal
import time

import gymnasium as gym
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import NormalizeObservation

from paceline.checking.check import check
from tests.checking import flawed
from tests.envs import toys

pytestmark = pytest.mark.usefixtures("brief")


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize(
    "env",
    [
        *("CartPole-v1", "Pendulum-v1", "Taxi", "FrozenLake-v1", "Blackjack-v1"),
        *(flawed.Sound, flawed.JaxSound, toys.Walk),
        lambda: NormalizeObservation(gym.make("CartPole-v1")),
        lambda: gym.make_vec("CartPole-v1", 2),
    ],
)
def test_a_sound_environment_has_no_findings(env):
    report = check(env)
    assert report.findings == []
    assert report.episodes > 0


@pytest.mark.parametrize(
    ("env", "kind", "cause"),
    [
        (flawed.Outside, "outside-space", "step 7 of an episode, observation[1] is 1.16667"),
        (flawed.OutsideNested, "outside-space", "observation['cell'] is outside Discrete(5)"),
        (flawed.Doubles, "dtype", "dtype float64, but its space says float32"),
        (flawed.DoublesAtTheEnd, "dtype", "float64"),
        (flawed.NotANumber, "nan", "step 4 of an episode, observation is NaN"),
        (flawed.InfiniteReward, "nan", "the reward is NaN or infinite"),
        (flawed.Misshapen, "space", "shape (3,)"),
        (flawed.Wordy, "space", "Text"),
        (flawed.FourValues, "api", "five values"),
        (lambda: gym.wrappers.TimeLimit(flawed.FourValues(), 5), "api", "old Gym API"),
        (flawed.OldReset, "api", "seed"),
        (flawed.Swapped, "api", "0.5 for terminated"),
        (flawed.NoWayOut, "mask", "allows no action"),
        (flawed.Raising, "exception", "ZeroDivisionError"),
        (flawed.DropsSeed, "seed", "from the start"),
        (flawed.GlobalDraws, "seed", "numpy.random"),
        (flawed.FixedSeed, "seed", "whichever seed"),
        (flawed.OwnGenerator, "seed", "two seeds"),
        (functools.partial(flawed.SeedsOnlyOnce, 250), "seed", "from step 251"),
        (functools.partial(flawed.Sound, None), "time-limit", "No episode ended"),
        (flawed.CarriesOver, "replay", "on step 1"),
        (flawed.JaxGlobalDraws, "seed", "numpy.random"),
        (flawed.JaxBranching, "exception", "TracerBoolConversionError"),
        (flawed.JaxFourValues, "api", "four values"),
    ],
)
def test_each_mistake_is_one_error(env, kind, cause):
    report = check(env)
    assert (kinds(report.findings), report.ok) == ([kind], False)
    assert cause in report.errors[0].cause


def test_a_jax_environment_has_its_values_checked():
    assert kinds(check(flawed.JaxFlawed).errors) == ["dtype", "outside-space"]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_final_observation_of_a_vector_environment_is_checked_in_every_mode(mode):
    copies = [functools.partial(flawed.Outside, limit) for limit in (3, 7)]
    report = check(SyncVectorEnv(copies, autoreset_mode=mode))
    assert [finding.cause[:10] for finding in report.findings] == ["On step 7 "]


@pytest.mark.parametrize(
    "env", [toys.MaskInInfo, toys.MaskInObservation, toys.MaskByMethod, flawed.JaxMasked]
)
def test_only_allowed_actions_are_played(env):
    report = check(env)  # each fails on any other action
    assert (report.findings, bool(report.spec.mask_source)) == ([], True)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (functools.partial(flawed.LimitAsEnd, 30), "exactly 30 steps"),
        (lambda: gym.make("CartPole-v1").unwrapped, "No time limit"),
    ],
)
def test_a_doubtful_ending_is_only_a_warning(env, cause):
    report = check(env)
    assert (report.ok, [cause in finding.cause for finding in report.warnings]) == (True, [True])


def test_a_text_that_is_left_out_is_named_and_is_a_warning_only_if_it_changes():
    fixed = check(toys.Instructed)
    assert (fixed.findings, "Left out      observation['mission'], " in str(fixed)) == ([], True)
    changing = functools.partial(toys.Instructed, ["go", "stay"])
    for env in (changing, SyncVectorEnv([changing] * 2)):
        (warning,) = check(env).findings
        assert (warning.kind, "from 'go' to 'stay'" in warning.cause) == ("text", True)


def test_a_limit_that_is_given_cures_an_endless_environment():
    for env in (functools.partial(flawed.Sound, None), flawed.Sound(None)):
        report = check(env, max_episode_steps=25)
        assert (report.findings, report.spec.episode_limit) == ([], 25)


def test_a_true_claim_to_be_replayable_is_confirmed_only_with_a_fresh_copy():
    assert check(flawed.Replayable).replayable is True
    borrowed = check(flawed.Replayable())
    assert (borrowed.replayable, kinds(borrowed.warnings)) == (None, ["replay"])


def test_a_step_that_never_returns_is_given_up_and_shown():
    handler = signal.getsignal(signal.SIGALRM)
    (error,) = check(flawed.Stuck, time_limit=0.5).errors
    assert (error.kind, "time.sleep" in error.traceback) == ("hang", True)
    assert (signal.getsignal(signal.SIGALRM), signal.alarm(0)) == (handler, 0)


def test_a_slow_environment_is_played_less_and_its_step_is_timed():
    started = time.monotonic()
    report = check(flawed.Slow, time_limit=3)
    assert (report.ok, report.steps < 20, time.monotonic() - started < 5) == (True, True, True)
    assert 0.02 <= report.step_seconds < 0.2


def test_copies_are_closed_one_at_a_time_and_a_users_own_is_left_open():
    open_copies = set()

    class Exclusive(flawed.Replayable):
        def __init__(self):
            assert not open_copies
            super().__init__()
            open_copies.add(self)

        def close(self):
            open_copies.remove(self)

    assert (check(Exclusive).findings, open_copies) == ([], set())
    own = Exclusive()
    assert (check(own).ok, open_copies) == (True, {own})
