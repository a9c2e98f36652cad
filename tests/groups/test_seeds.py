import json
import signal
from pathlib import Path

import gymnasium as gym
import psutil
import pytest

import paceline as pl
from tests.cli.calling import TINY, TOYS, paceline
from tests.envs import toys
from tests.envs.driving import assert_same
from tests.envs.processes import PATIENCE, eventually
from tests.groups.running import command
from tests.policy.untrained import untrained_for
from tests.runs.running import train

SUMMARY = {"run", "steps", "episodes", "updates", "seconds", "compile_seconds"}
SUMMARY |= {"steps_per_second", "return_mean"}


def have_ended(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return eventually(lambda: not any(map(is_alive, processes)), seconds=10)


def test_each_seed_equals_a_run_alone_though_only_this_process_knows_its_environment(monkeypatch):
    class Local(toys.Drift):
        pass

    monkeypatch.setitem(gym.registry, "Local-v0", gym.envs.registration.EnvSpec("Local-v0", Local))
    heard, options = set(), {"env": lambda: gym.make("Local-v0"), "steps": 200, "workers": 0}
    group = train(seed=5, seeds=3, save=False, callback=lambda x: heard.add(x["seed"]), **options)
    alone = train(seed=7, save=False, **options)
    assert_same(group.runs[7].policy.state, alone.policy.state)
    assert heard == set(group.runs) == {5, 6, 7}
    assert group.returns[7] == alone.return_mean != group.returns[6]
    assert group.interval[0] < group.iqm < group.interval[1]
    assert list(Path().iterdir()) == []


def test_a_failed_seed_stays_visible_and_a_resume_mends_it():
    Path("g/seed-1").mkdir(parents=True)
    Path("g/seed-1/config.toml").touch()  # a run that has lost its checkpoints
    text = f"train jax/CartPole-v1 {TINY} --steps 200 --seeds 2 --resume --out g --json"
    result = paceline(text)
    summary = result.lines[-1]
    assert (result.status, summary["failed"]) == (1, [1])
    assert summary.keys() > SUMMARY
    assert summary["iqm"] == summary["seeds"][0]["return_mean"]
    error = summary["seeds"][1]["error"]
    assert error in result.err
    assert error in Path("g/seed-1/error.txt").read_text()

    for change, complaint in [
        ("--set gamma=0.5", "gamma is 0.99"),
        ("--seed 4", "seed is 0"),
        ("--seeds 1", "has 2 seeds"),
    ]:
        refused = paceline(f"{text} {change}")
        assert (refused.status, complaint in refused.err) == (2, True)
    assert "--resume" in paceline("train jax/CartPole-v1 --out g").err

    Path("g/seed-1/config.toml").unlink()
    result = paceline("train --resume --out g --json")
    assert (result.status, result.lines[-1]["seeds"][0]) == (0, summary["seeds"][0])
    assert pl.load("g/seed-1").agent == pl.load("g/seed-0").agent
    assert not Path("g/seed-1/error.txt").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("CartPole-v1 --seeds 0 --out g", "seeds cannot be"),
        ("CartPole-v1 --seeds 3 --set gama=1 --out g", "gamma"),
        ("CartPole-v1 --seeds 3 --out memory://g", "other processes"),
        ("jax/Pendulum-v1 --algo dqn --seeds 3 --out g", "Discrete"),
    ],
)
def test_bad_usage_gets_one_message_and_leaves_nothing(text, complaint):
    result = paceline(f"train {text} --json")
    assert (result.status, result.out, result.err.count(complaint)) == (2, "", 1)
    assert list(Path().iterdir()) == []


def test_the_password_of_a_parent_is_not_stored_and_must_be_given_again():
    parent = "local://ann:secret@host/policy.safetensors"
    untrained_for(gym.make("CartPole-v1")).save(parent)
    result = paceline(f"train jax/CartPole-v1 --from {parent} --seeds 1 --steps 1 --out g")
    assert (result.status, "secret" in result.out + result.err) == (0, False)
    assert not [file for file in Path("g").rglob("*.*") if b"secret" in file.read_bytes()]
    refused = paceline("train --resume --out g --seeds 2")
    assert (refused.status, "Pass it again" in refused.err) == (2, True)


def test_an_environment_that_exists_already_is_refused():
    with pytest.raises(pl.UsageError, match="Pass a function"):
        train(toys.Count(), seeds=2)


def test_a_signal_saves_every_seed_and_a_kill_leaves_nothing_running():
    text = f"train {TOYS}:Drift {TINY} --steps 1e9 --set report_every=500 --workers 1"
    for number in (signal.SIGINT, signal.SIGKILL):
        with command(f"{text} --seeds 99 --resume --out g --json") as process:
            process.stdout.readline()
            descendants = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            out, err = process.communicate(timeout=PATIENCE)
        assert len(descendants) >= 2
        assert have_ended(descendants)
        if number == signal.SIGINT:
            summary = json.loads(out.splitlines()[-1])
            assert (process.returncode, summary["failed"], "Traceback" in err) == (130, [], False)
            saved = {x["seed"]: x["steps"] for x in summary["seeds"] if x["steps"]}
            assert saved
            assert f"--resume --out g {toys.__file__}:Drift" in err.replace("'", "")
            assert saved == {seed: pl.load(f"g/seed-{seed}").origin.steps for seed in saved}


def test_the_time_limit_is_for_the_whole_group():
    result = paceline(f"train jax/CartPole-v1 {TINY} --steps 1e9 --seeds 999 --time-limit 1 --json")
    assert (result.status, result.lines[-1]["failed"]) == (3, [])
    assert "time_limit" not in Path(result.lines[-1]["run"], "group.toml").read_text()
