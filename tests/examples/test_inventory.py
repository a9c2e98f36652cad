"""The example is followed as its README has it, in a copy of its folder."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import paceline as pl
from tests.cli.calling import paceline
from tests.runs.running import lines_of

EXAMPLE = Path(__file__).parents[2] / "examples" / "inventory"


@pytest.fixture
def example(monkeypatch):
    """Imports its modules, and forgets them afterwards, as their names are common ones."""
    pytest.importorskip("onnx")
    monkeypatch.syspath_prepend(EXAMPLE)
    yield import_module
    for file in EXAMPLE.glob("*.py"):
        sys.modules.pop(file.stem, None)


def shell(command):
    if command.startswith("paceline "):
        status, out, err = paceline(command.removeprefix("paceline "))
        assert status == 0, f"{command}\n{out}{err}"
        return out
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def assert_exports_order_as(policy, example):
    play, load = example("trial").play, example("deploy").load
    episodes = [play(policy, seed)[0] for seed in range(5)]
    assert len({tuple(orders) for orders in episodes}) > 1
    for exported in map(load, ("policy.npz", "policy.onnx")):
        assert [play(exported, seed)[0] for seed in range(5)] == episodes


@pytest.mark.thorough
def test_the_readme_leads_to_exported_policies_that_beat_the_heuristic(example):
    for file in EXAMPLE.glob("*.py"):
        shutil.copy(file, ".")
    blocks = re.findall(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
    output = "".join(shell(command) for block in blocks for command in block.splitlines())

    assert "0 errors, 0 warnings" in output
    assert Path("profit.png").read_bytes().startswith(b"\x89PNG")
    assert 0.5 < lines_of("runs/shop/metrics.jsonl")[-1]["info/fill_rate"] <= 1
    npz, onnx, heuristic = map(float, re.findall(r": profit ([\d.]+)", output))
    assert min(npz, onnx) > heuristic > 200
    assert_exports_order_as(pl.load("runs/shop"), example)


def test_a_recurrent_policy_is_deployed_by_the_same_script(example):
    agent = pl.PPO(memory="gru", memory_size=8, hidden=(16,), rollout=32, epochs=1)
    run = pl.train(example("env").Inventory, agent, steps=500, workers=0, save=False, quiet=True)
    for file in ("policy.npz", "policy.onnx"):
        pl.export(run, file)
    assert_exports_order_as(run.policy, example)
