"""The event files, as TensorBoard's own reader sees them."""

import shutil
from pathlib import Path

import fsspec
import numpy as np
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from paceline.runs.logs import Logs
from paceline.storage.location import Location
from tests.envs import toys
from tests.runs.running import checkpoints, interrupt_at, lines_of, lose_all_after, train


def reader(run):
    return EventAccumulator(f"{run}/tensorboard", size_guidance={"tensors": 0})


def curves(board):
    return {
        tag: [(x.step, make_ndarray(x.tensor_proto).item()) for x in board.Tensors(tag)]
        for tag in board.Reload().Tags()["tensors"]
    }


def logged(run):
    found = {}
    for report in lines_of(f"{run}/metrics.jsonl"):
        for name, value in report.items():
            if name not in ("steps", "format") and value is not None:
                found.setdefault(name, []).append((report["steps"], np.float32(value).item()))
    return found


def test_a_resumed_run_has_no_gap_or_repeat_even_for_a_tensorboard_that_was_running():
    options = {"out": "run", "steps": 300, "checkpoint_every": 100, "workers": 0}
    options["settings"] = {"keep_checkpoints": 99, "eval_episodes": 0}
    train(toys.Drift, callback=interrupt_at(150), **options)
    train(toys.Drift, resume=True, **options)
    running = reader("run")
    assert curves(running) == logged("run")
    assert {"return_mean", "entropy", "environment_seconds"} <= logged("run").keys()

    lose_all_after("run", int(checkpoints("run")[0].stem))
    train(toys.Drift, resume=True, **options)
    assert curves(reader("run")) == curves(running) == logged("run")


def test_a_remote_folder_gets_its_files_and_they_are_cut_back(tmp_path):
    def log(sizes, *steps):
        logs = Logs(Location.of(url), sizes, reported_steps=1 if sizes else 0)
        for step in steps:
            logs.add_metrics({"steps": step, "loss": -step})
            sizes = logs.sync()
            yield sizes
        logs.close()

    url, store = f"memory://{tmp_path.name}", fsspec.filesystem("memory")
    checkpoint, _ = log({}, 1, 2)
    list(log(checkpoint, 3, 4))
    list(log(checkpoint, 5))
    store.get(url, "run", recursive=True)
    store.rm(url, recursive=True)
    assert curves(reader("run")) == logged("run") == {"loss": [(1, -1), (5, -5)]}


def test_large_steps_and_values_and_long_names_are_encoded():
    name = "info/" + "é" * 200
    Logs(Location.of("."), {}).add_metrics({"steps": 2**40, name: 0.5, "far": -1e300, "no": None})
    assert curves(reader(".")) == {name: [(2**40, 0.5)], "far": [(2**40, -np.inf)]}


def test_the_folder_may_be_cleared_during_a_run_and_other_files_in_it_are_left():
    logs = Logs(Location.of("."), {})
    logs.add_metrics({"steps": 1, "loss": 1})
    shutil.rmtree("tensorboard")
    logs.add_metrics({"steps": 2, "loss": 2})
    assert curves(reader(".")) == {"loss": [(2, 2)]}
    theirs = Path("tensorboard/events.out.tfevents.1700000000.host")
    theirs.write_text("theirs")
    Logs(Location.of("."), {})
    assert theirs.read_text() == "theirs"
