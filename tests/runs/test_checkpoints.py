"""Which checkpoints are kept, and what happens when they, or the settings, are not as they were."""

import errno
import json
import os
import shutil
import zipfile
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import paceline as pl
from paceline.maths import counter
from paceline.runs import resuming
from tests.envs import jax_toys
from tests.envs.driving import assert_same, vector
from tests.envs.toys import Walk
from tests.runs.running import checkpoints, final_state, lines_of, train

ENV = "jax/CartPole-v1"


@cache
def trained_once(out):
    return train(ENV, out=out, steps=400, checkpoint_every=80, settings={"policy_every": 150})


@pytest.fixture
def run(tmp_path_factory):
    """With a copy of its folder as "run"."""
    original = trained_once(tmp_path_factory.getbasetemp() / "checkpointed")
    shutil.copytree(original.path, "run")
    return original


def resume(**options):
    return pl.train(out="run", resume=True, quiet=True, **options)


def snapshot():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def rewrite(path, **changes):
    """Each change takes a member's bytes, and is named after it."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            change = changes.get(name.removesuffix(".json"))
            archive.writestr(name, json.dumps(json.loads(data) | change) if change else data)


def test_the_newest_three_are_kept_and_any_policy_can_be_picked(run):
    steps = [int(path.stem) for path in checkpoints("run")]
    assert [n // 80 for n in steps] == [3, 4, 5]
    assert pl.load("run", checkpoint=steps[0]).origin.steps == steps[0]
    assert 150 <= pl.load("run", checkpoint="150").origin.steps < 160
    assert pl.load("run", checkpoint="best").origin.steps <= pl.load("run").origin.steps == steps[2]
    with pytest.raises(pl.UsageError, match=f"no policy for step 7.*150, {steps[0]}, 300"):
        pl.load("run", checkpoint=7)
    with pytest.raises(pl.UsageError, match="latest, best or a step"):
        pl.load("run", checkpoint="bets")


def test_a_group_is_not_taken_for_a_run_that_saved_nothing():
    Path("group/seed-3").mkdir(parents=True)
    with pytest.raises(pl.UsageError, match="Pick one, such as group/seed-3"):
        pl.load("group")


def test_they_are_saved_by_time_too():
    train(ENV, out="run", steps=100, settings={"checkpoint_interval": "0.000001s"})
    assert len(checkpoints("run")) == 3


def test_a_finished_run_is_left_as_it_is(run):
    before = snapshot()
    assert (resume().steps, resume(steps=100).stopped_by) == (run.steps, "steps")
    changed = {path.name for path, data in snapshot().items() if data != before[path]}
    assert changed <= {"policy.safetensors", "best.safetensors"}
    assert_same(pl.load("run").state, run.policy.state)


def test_a_run_that_reached_its_return_stays_stopped_until_the_goal_rises():
    env = jax_toys.Count()
    steps = train(env, out="run", stop_at=3).steps
    assert train(env, out="run", stop_at=3, resume=True).steps == steps
    assert train(env, out="run", stop_at=4, steps=200, resume=True).steps >= 200


def test_an_extended_run_goes_on_learning_though_its_rate_had_fallen_to_zero(run, capsys):
    extended = resume(steps=800)
    assert "schedules of learning_rate go on" in capsys.readouterr().err
    old, new = (jax.tree.leaves(x.policy.state.agent.weights)[0] for x in (run, extended))
    assert not np.allclose(old, new)
    steps = [line["steps"] for line in lines_of("run/metrics.jsonl")]
    assert steps == sorted(set(steps))
    assert resume().steps == extended.steps >= 800


def test_other_settings_are_refused_by_name_and_nothing_is_touched(run):
    before = snapshot()
    for options, message in [
        ({"settings": {"gamma": 0.5}}, "gamma is 0.99 in the run and 0.5 now"),
        ({"seed": 1}, "seed is 0"),
        ({"algo": "ppo"}, 'algo is "a2c"'),
        ({"env": "jax/Acrobot-v1"}, "env is"),
        ({"max_episode_steps": 9}, "max_episode_steps is null"),
    ]:
        with pytest.raises(pl.UsageError, match=message):
            resume(**options)
    with pytest.raises(pl.UsageError, match="already holds a run"):
        train(ENV, out="run")
    with pytest.raises(pl.UsageError, match="needs that folder"):
        train(ENV, resume=True)
    assert snapshot() == before


def test_a_config_of_the_users_is_not_written_over():
    Path("config.toml").write_text("steps = 8  # mine")
    with pytest.raises(pl.UsageError, match="would write over"):
        train(ENV, config="config.toml", out=".", resume=True)


def test_another_release_or_processor_resumes_and_says_that_it_is_not_exact(run, capsys):
    machine = resuming.machine
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resuming, "machine", lambda c: machine(c) | {"JAX release": "9.9"})
        assert resume(steps=410).steps >= 410
    assert "not exact: it differs in JAX release" in capsys.readouterr().err


@pytest.mark.parametrize("damage", ["flipped", "cut", "empty"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, damage, capsys):
    expected, newest = final_state("run"), checkpoints("run")[-1]
    data = bytearray(newest.read_bytes())
    data[data.index(b"NUMPY") + 125] ^= 1
    newest.write_bytes({"flipped": data, "cut": data[:-99], "empty": b""}[damage])
    resume()
    assert f"{newest} is damaged" in capsys.readouterr().err
    assert_same(final_state("run"), expected)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("rubbish")])
def test_without_a_checkpoint_that_loads_it_does_not_start_again(run, harm):
    for path in checkpoints("run"):
        harm(path)
    before = snapshot()
    with pytest.raises(pl.RunError, match="no checkpoint that loads"):
        resume()
    assert snapshot() == before


def test_a_newer_or_foreign_checkpoint_is_refused(run):
    rewrite(checkpoints("run")[-1], checkpoint={"format": 2})
    with pytest.raises(pl.UsageError, match="in format 2"):
        resume()
    np.savez(checkpoints("run")[-1], weights=np.array([print], object))
    with pytest.raises(pl.UsageError, match="not a Paceline checkpoint"):
        resume()


def test_a_full_disk_is_an_error_that_leaves_the_last_checkpoint_whole(run, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = {path: path.read_bytes() for path in Path("run/checkpoints").iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr("numpy.lib.format.write_array_header_1_0", fill)
        with pytest.raises(pl.RunError, match=r"Cannot write .*npz: No space left"):
            resume(steps=600)
    assert {path: path.read_bytes() for path in Path("run/checkpoints").iterdir()} == before
    assert resume().steps >= 600


def test_two_runs_cannot_write_one_folder():
    def intrude(metrics):
        with pytest.raises(pl.UsageError, match="Another process"):
            resume()
        return False

    assert train(ENV, out="run", steps=100, callback=intrude).stopped_by == "callback"


def test_counts_pass_32_bits_through_a_checkpoint(run):
    start = 2**31 - 8
    rewrite(checkpoints("run")[-1], counts={"steps": start})
    extended = resume(steps=start + 40, settings={"checkpoint_every": "1e15"})
    assert start + 40 <= extended.steps == resume().steps < start + 48
    assert lines_of("run/metrics.jsonl")[-1]["steps"] == extended.steps
    assert counter.to_int(extended.policy.state.normalizer[0].rows) > run.steps


def test_only_the_filled_part_of_replay_is_written():
    agent = pl.DQN(hidden=(4,), buffer_size=1_000_000, prioritized=True)
    train(ENV, algo=agent, out="run", steps=100)
    assert checkpoints("run")[-1].stat().st_size < 50_000


def test_replay_in_the_streaming_loop_is_resumed():
    def make():
        return vector(Walk, autoreset_mode="SameStep")

    options = {"algo": pl.DQN(hidden=(4,), warmup=20, batch_size=8), "workers": 0, "out": "run"}
    first = train(make, steps=100, **options)
    rows = final_state("run")["rows.arrays.0"]
    second = train(make, steps=200, resume=True, **options)
    np.testing.assert_array_equal(final_state("run")["rows.arrays.0"][: len(rows) - 1], rows[:-1])
    assert second.updates == pytest.approx(first.updates + (second.steps - first.steps) / 4, abs=2)


def test_weights_that_are_not_finite_are_never_saved(run):
    class Exploding(pl.A2C):
        def update(self, state, *arguments):
            update = super().update(state, *arguments)
            return update._replace(state=jax.tree.map(lambda x: x / 0.0, update.state))

    with pytest.raises(pl.RunError, match="Learning diverged"):
        train(ENV, algo=Exploding(hidden=(4,), rollout=4), out="bad", steps=99, checkpoint_every=1)
    assert not list(Path("bad").rglob("*.safetensors"))
    assert [path.stem for path in checkpoints("bad")] == ["0"]
