import shlex

import pytest

from paceline.checking.check import check
from tests.checking import flawed
from tests.cli.calling import paceline

FLAWED = shlex.quote(flawed.__file__)


def test_the_algorithms_say_for_themselves_whether_they_fit():
    status, out, _ = paceline("check Blackjack-v1")
    assert (status, out.splitlines()[-1]) == (0, "0 errors, 0 warnings")
    assert "Algorithms    ppo, a2c, impala, trpo, feudal, dqn\n" in out
    assert "REINFORCE learns from whole episodes" in out
    assert "steps a second" in out
    assert check("Pendulum-v1").refusals.keys() == {"feudal", "dqn"}


@pytest.mark.usefixtures("brief")
def test_an_error_gives_its_cure_and_status_1():
    status, out, _ = paceline(f"check {FLAWED}:Doubles")
    assert status == 1
    assert "error: observation has dtype float64" in out
    assert "Fix: Return it with .astype(np.float32)" in out


@pytest.mark.usefixtures("brief")
def test_json_is_one_line_and_the_flags_reach_the_environment():
    result = paceline(f"check {FLAWED}:Outside --env-arg limit=9 --max-episode-steps 8 --json")
    (line,) = result.lines
    assert (result.status, line["ok"], line["episode_limit"]) == (1, False, 8)
    assert [error["kind"] for error in line["errors"]] == ["outside-space"]
    assert paceline(f"check {FLAWED}:Outside --env-arg limit=6").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("CartPol-v1", "Did you mean 'CartPole-v1'?"),
        (f"{FLAWED}:Sond", "Did you mean 'Sound'?"),
        ("CartPole-v1 --env-arg colour=1", "no argument 'colour'"),
        ("jax/CartPole-v1 --env-arg colour=1", "--env-arg"),
        ("CartPole-v1 --max-episode-steps 0", "max_episode_steps"),
        ("CartPole-v1 --time-limit soon", "time_limit"),
    ],
)
def test_a_mistake_in_the_command_is_bad_usage_and_no_finding(arguments, message):
    status, out, err = paceline(f"check {arguments}")
    assert (status, out, message in err) == (2, "", True)
