import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from gymnasium.spaces import Box

import paceline as pl
from tests.envs import toys
from tests.envs.driving import assert_same
from tests.envs.processes import output_of
from tests.policy.untrained import untrained_for

FILE = Path("policy.safetensors")
TELLTALE = "open('imported', 'w').close()\nfrom paceline import PPO\nclass Own(PPO): pass\n"


class Steering(toys.Far):
    action_space = Box(-np.inf, np.inf, (1,))


def test_statistics_are_saved_and_do_not_move_in_use():
    agent = pl.A2C(hidden=(4,), rollout=16)
    policy = pl.train(Steering, agent, steps=64, envs=2, workers=0, out="run", quiet=True).policy
    (moments,) = policy.state.normalizer
    assert float(moments.mean[0]) == pytest.approx(1000, abs=0.5)
    before = np.array(moments.mean), np.array(moments.variance)
    expected = [policy.act([x])[0].item() for x in (999, 1000, 1001)]
    assert len(set(expected)) == 3

    pl.evaluate(policy, Steering, episodes=2, workers=0)
    (moments,) = policy.state.normalizer
    assert_same((moments.mean, moments.variance), before)
    script = (
        "import paceline; policy = paceline.load('run');"
        "print([policy.act([x])[0].item() for x in (999, 1000, 1001) * 2])"
    )
    assert json.loads(output_of("-c", script)) == expected * 2


def test_saving_and_loading_change_nothing():
    policy = untrained_for(toys.Masked, mask_source="method", clip=pl.Linear(0.3, 0.1, steps=7))
    policy.save(FILE)
    loaded = pl.load(FILE)
    assert (loaded.agent, loaded.learner.spec) == (policy.agent, policy.learner.spec)
    assert_same(loaded.state, policy.state)
    loaded.save("again")
    assert Path("again").read_bytes() == FILE.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"0.99", b"0.89"), "checksum"),
        (lambda data: b"PK\x03\x04 an archive of another library", "not a policy"),
        (lambda data: safetensors.numpy.save({"w": np.ones(2)}), "not a Paceline policy"),
        (lambda data: data.replace(b'format\\":1', b'format\\":9'), "format 9.*Upgrade"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_refused(spoil, message):
    untrained_for(toys.Count, gamma=0.99).save(FILE)
    FILE.write_bytes(spoil(FILE.read_bytes()))
    with pytest.raises(pl.UsageError, match=message):
        pl.load(FILE)


def test_a_folder_without_a_policy_is_refused():
    with pytest.raises(pl.UsageError, match="no policy at"):
        pl.load(".")


def test_a_failed_save_leaves_the_old_file_whole(monkeypatch):
    untrained_for(toys.Count).save(FILE)
    before = FILE.read_bytes()

    def full(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(pl.RunError, match="disk full"):
        untrained_for(toys.Count, hidden=(3,)).save(FILE)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    ("origin", "advice"),
    [
        ({"algorithm": "own.py:Own", "custom_algorithm": True}, "--algo"),
        ({"algorithm": "own.py:Own"}, "--algo"),
        ({"encoder": "own.py:Own"}, "--encoder"),
        ({"env": "own.py:Own"}, "name it again"),
        ({"env": "own.py:Own", "env_is_id": True}, "name it again"),
        ({"env": "own:Own-v0", "env_is_id": True}, "name it again"),
    ],
)
def test_code_that_a_run_names_is_never_imported(monkeypatch, tmp_path, origin, advice):
    monkeypatch.syspath_prepend(tmp_path)
    Path("own.py").write_text(TELLTALE)
    untrained_for(toys.Count, origin=origin).save(FILE)
    with pytest.raises(pl.UsageError, match=advice):
        pl.evaluate(FILE)
    assert not Path("imported").exists()


def test_an_algorithm_that_is_named_again_is_used(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("own.py").write_text(TELLTALE)
    untrained_for(toys.Count, origin={"algorithm": "Own", "custom_algorithm": True}).save(FILE)
    agent = pl.load(FILE, agent="own.py:Own").agent
    assert (type(agent).__name__, agent.hidden) == ("Own", (8,))
