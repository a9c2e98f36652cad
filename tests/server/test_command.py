"""`paceline serve` as a process."""

import shlex
import signal
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest
from paceline_client import Client, Refused, RunOver, play

import paceline as pl
from tests.cli.calling import paceline
from tests.server.relaax_vectors import REPLIES, REQUESTS
from tests.server.running import BOX, TWO, Raw, serving
from tests.server.test_relaax import ask

SMALL = ("--set", "hidden=[]", "--set", "rollout=8", "--envs", 1)


def test_a_task_that_never_ends_trains_until_ctrl_c_and_its_policy_is_served_again():
    with serving("--algo", "a2c", "--out", "run", *SMALL, "--set", "learning_rate=0.05") as server:
        assert list(server.ports.values())[1:] == [None] * 3
        with pytest.raises(Refused, match="is empty"):
            Client(server.address, {"box": {"shape": [0]}}, TWO)
        agent = Client(server.address, BOX, {"discrete": {"n": 3, "start": 4}})
        action = agent.start([0, 0])
        for _ in range(800):
            action = agent.step([0, 0], action == 5)
        *_, report, summary = server.finish(signal.SIGINT)
        with pytest.raises(RunOver):
            agent.step([0, 0], 0)
    assert (summary["steps"], summary["episodes"], summary["updates"]) == (800, 0, 100)
    assert report["learned_steps"] + report["waiting_steps"] == 800
    assert "steps" not in tomllib.loads(Path("run/config.toml").read_text())
    with pytest.raises(pl.UsageError, match="paceline serve RUN"):
        pl.evaluate("run")

    saved = Path("run/policy.safetensors").read_bytes()
    with serving("run") as server:
        with pytest.raises(Refused, match=r"action_space is Discrete\(3, start=4\)"):
            Client(server.address, BOX, TWO)
        agent = Client(server.address, BOX, {"discrete": {"n": 3, "start": 4}})
        assert {agent.start([0, 0]), *(agent.step([0, 0], 0) for _ in range(20))} == {5}
        assert server.finish(signal.SIGTERM)[-1]["updates"] == 0
        assert agent.step([0, 0], 0) is None  # it is left to wait for the server's return
    assert Path("run/policy.safetensors").read_bytes() == saved
    assert "recent mean return" in paceline("serve run --port 0 --time-limit 0.1").err


def test_an_unsuitable_first_client_is_refused_and_an_evaluating_one_teaches_nothing():
    replay = ("--algo", "sac", "--set", "batch_size=4", "--set", "warmup=100", "--realtime")
    with serving(*replay, *SMALL, "--steps", 400, "--out", "run") as server:
        with pytest.raises(Refused, match="needs a Box action space"):
            Client(server.address, BOX, TWO)
        env = gym.make("Pendulum-v1")
        greedy = play(env, server.address, episodes=1, seed=0, evaluation=True)
        assert play(env, server.address, episodes=1, seed=0, evaluation=True) == greedy
        play(env, server.address)
        *reports, summary = server.finish()
    assert reports[0]["steps"] < 20
    assert reports[-1]["eval_return_mean"] == pytest.approx(greedy[0])
    assert 0 < reports[-1]["updates_per_step"] <= 1
    assert summary["steps"] >= 400


def test_relaax_clients_train_on_the_spaces_of_the_config():
    Path("app.toml").write_text(
        "observation_space = {box = {shape = [2]}}\naction_space = {discrete = 2}"
    )
    with serving("--config", "app.toml", "--relaax-port", 0, "--out", "run", *SMALL) as server:
        client = Raw(server.ports["relaax_port"])
        assert ask(client, REQUESTS["init"]) == REPLIES["ready"]
        for _ in range(6):
            for request in ("first_update", "ndarray_update", "terminal_update"):
                reply = ask(client, REQUESTS[request])
            assert reply == REPLIES["action_null"]
        summary = server.finish(signal.SIGINT)[-1]
    assert (summary["steps"], summary["updates"], summary["return_mean"]) == (12, 2, 2)
    assert tomllib.loads(Path("run/config.toml").read_text())["action_space"] == TWO


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--host", "0.0.0.0"], 2, "clients need a token"),
        (["--relaax-port", "0"], 2, "Give both observation_space and action_space"),
        (["run", "--preset", "paper"], 2, "--preset is for training"),
        (["run", "--set", "gamma=1"], 2, "--set is for training"),
        (["--out", "/dev/null/run"], 2, "Cannot start a run in /dev/null/run"),
        (["--launch", "false"], 1, "crashed 6 times"),
        (["--time-limit", "0.1"], 3, "Listening on 127.0.0.1"),
    ],
)
def test_a_server_that_gets_no_client_says_why_it_ends(arguments, status, message):
    result = paceline(f"serve --port 0 --json {shlex.join(arguments)}")
    assert (result.status, "Traceback" in result.err) == (status, False)
    assert message in result.err
    assert all(isinstance(line, dict) for line in result.lines)
    assert not Path("runs").exists()


def test_a_server_resumes_with_its_spaces_its_counts_and_its_replay():
    options = ("--algo", "dqn", "--out", "run", "--resume", "--set", "warmup=40", *SMALL)
    for total in (200, 400):
        with serving(*options) as server:
            if total == 400:
                with pytest.raises(Refused, match="in this run"):
                    Client(server.address, BOX, {"discrete": 3})
            agent = Client(server.address, BOX, TWO)
            agent.start([0, 0])
            for _ in range(200):
                agent.step([0, 0], 1)
            *_, report, summary = server.finish(signal.SIGTERM)
        assert summary["steps"] == total
        assert sum(report[f"{x}_steps"] for x in ("learned", "dropped", "waiting")) == total
        assert summary["updates"] == pytest.approx((total - 40) / 4, abs=3)
    assert pl.load("run", checkpoint="best").origin.steps == 400
