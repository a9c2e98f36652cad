"""Small runs, and what they leave in their folders."""

import json
import signal
from functools import partial
from pathlib import Path

import numpy as np

import paceline as pl

TINY = pl.A2C(hidden=(4,), rollout=4)
train = partial(pl.train, algo=TINY, envs=2, quiet=True)


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def untimed_reports(run):
    reports = lines_of(f"{run}/metrics.jsonl")
    return [{k: v for k, v in x.items() if "second" not in k and "eval_" not in k} for x in reports]


def checkpoints(run):
    return sorted(Path(run, "checkpoints").glob("*.npz"), key=lambda path: int(path.stem))


def final_state(run):
    """Every array of the newest checkpoint."""
    with np.load(checkpoints(run)[-1]) as archive:
        return {name: archive[name] for name in archive.files if not name.endswith(".json")}


def interrupt_at(steps):
    """A callback. The signal ends the chunk that follows, wherever that is."""

    def callback(metrics):
        if metrics["steps"] >= steps:
            signal.raise_signal(signal.SIGINT)

    return callback


def lose_all_after(run, steps):
    """As a kill would: the logs go on past the newest checkpoint."""
    for path in checkpoints(run):
        if int(path.stem) > steps:
            path.unlink()
    assert checkpoints(run)
