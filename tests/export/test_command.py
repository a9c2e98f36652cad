"""`paceline export`, and what it leaves on the disk."""

import builtins
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import msgspec
import paceline_client
import pytest
from gymnasium.spaces import Box, Discrete

import paceline as pl
from paceline.exporting import arithmetic, lowering
from paceline.exporting.export import export
from tests.agents import everything
from tests.cli.calling import paceline
from tests.export.playing import assert_both_files_act_alike, perturbed
from tests.policy.untrained import untrained

VECTOR = Box(-1, 1, (3,))


@pytest.fixture(scope="module")
def policy():
    return perturbed("ppo", VECTOR, Discrete(3))


def files():
    return sorted(path.name for path in Path().iterdir())


def test_a_trained_run_is_exported_from_python_and_from_its_folder():
    agent = pl.A2C(hidden=(8,), rollout=8, memory="gru", memory_size=4)
    run = pl.train("jax/Pendulum-v1", agent, steps=200, envs=2, out="run", quiet=True)
    assert_both_files_act_alike(run.policy, gym.make("Pendulum-v1"))
    export(run, "run.npz")
    export("run", "folder.npz")
    first, second = (paceline_client.load(name) for name in ("run.npz", "folder.npz"))
    assert first.act([1, 0, 0])[0] == second.act([1, 0, 0])[0] != 0


def test_the_command_lists_the_inputs_and_needs_an_own_encoder_again():
    pytest.importorskip("onnx")
    origin = {"encoder": "OwnEncoder"}
    untrained(VECTOR, Discrete(2), origin=origin, encoder=everything.OwnEncoder).save("run/p")
    refused = paceline("export run/p new/policy.onnx")
    assert (refused.status, "--encoder" in refused.err) == (2, True)

    encoder = shlex.quote(f"{everything.__file__}:OwnEncoder")
    result = paceline(f"export run/p new/policy.onnx --encoder {encoder}")
    assert result.status == 0
    assert result.out.splitlines()[1:] == [
        "  input  observation: float32[batch, 3]",
        "  output action: int32[batch]",
    ]
    assert [path.name for path in Path("new").iterdir()] == ["policy.onnx"]


def test_wrappers_are_named_and_stored(policy, monkeypatch):
    origin = msgspec.structs.replace(policy.origin, wrappers=("Crop", "Torque"))
    monkeypatch.setattr(policy, "origin", origin)
    with pytest.warns(UserWarning, match="behind Crop, Torque"):
        written = export(policy, "policy.npz")
    assert written.wrappers == paceline_client.load("policy.npz").wrappers == ("Crop", "Torque")


@pytest.mark.parametrize("name", ["policy.npz", "policy.onnx"])
@pytest.mark.parametrize("action_space", [Discrete(3), Box(-1, 1, (1,))], ids=["choice", "box"])
def test_a_file_that_acts_otherwise_is_not_kept(name, action_space, monkeypatch):
    if name.endswith("onnx"):
        pytest.importorskip("onnx")
    monkeypatch.setitem(lowering._RULES, "logistic", arithmetic.RULES["cos"])
    Path(name).write_text("old")
    with pytest.raises(pl.RunError, match="where the live one gives"):
        export(perturbed("ppo", VECTOR, action_space, memory="gru"), name)
    assert (files(), Path(name).read_text()) == ([name], "old")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("policy.pt", r"must end in \.onnx or \.npz"),
        ("file/policy.npz", "Cannot write file/policy.npz"),
        ("s3://bucket/policy.npz", "not to a URL"),
        ("folder.npz", "Cannot write folder.npz"),
    ],
)
def test_a_bad_name_is_refused(policy, name, message):
    Path("file").touch()
    Path("folder.npz").mkdir()
    with pytest.raises(pl.UsageError, match=message):
        export(policy, name)
    assert files() == ["file", "folder.npz"]


@pytest.mark.parametrize(
    ("suffix", "package", "command"),
    [
        ("onnx", "onnx", r'pip install "\.\[onnx\]"'),
        ("onnx", "onnxruntime", r'pip install "\.\[onnx\]"'),
        ("npz", "paceline_client", r"pip install \./clients/python"),
    ],
)
def test_a_missing_package_gets_its_install_command(policy, suffix, package, command, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"paceline.exporting.{suffix}_file", raising=False)
    with pytest.raises(pl.UsageError, match=command):
        export(policy, f"policy.{suffix}")


def test_onnxruntime_is_told_before_its_import_to_report_nothing(monkeypatch):
    pytest.importorskip("onnx")
    real, seen = builtins.__import__, []

    def watching(name, *arguments):
        if name == "onnxruntime":
            return seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
        return real(name, *arguments)

    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setattr(builtins, "__import__", watching)
    runpy.run_path(Path(arithmetic.__file__).with_name("onnx_file.py"))
    assert seen == ["1"]


def test_npz_needs_no_onnx(policy):
    policy.save("run/policy.safetensors")
    program = """
import sys
sys.modules.update(onnx=None, onnxruntime=None)
from paceline.cli.main import main
main()
"""
    subprocess.run([sys.executable, "-c", program, "export", "run", "policy.npz"], check=True)
    assert paceline_client.load("policy.npz").act([0, 0, 0])[0] == policy.act([0, 0, 0])[0]
