"""SIGKILL at random moments. Each run is killed several times, and resumed to its end."""

import json
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.numpy import load_file

from paceline.core.machine import usable_cores

from .commands import read_until, start

KILLS, KILLS_PER_RUN = 100, 5
# Checkpoints are so frequent that many kills fall within a save.
WORKLOADS = (
    "CartPole-v1 --algo dqn --steps 24k --checkpoint-every 250 --set prioritized=true "
    "--set exploration=parameter --set hidden=[32,32] --set buffer_size=10k",
    "Pendulum-v1 --algo ppo --steps 80k --checkpoint-every 1000 --set memory=lstm "
    "--set memory_size=16 --set epochs=2 --workers 1",
)


class Outcome(NamedTuple):
    kills: int
    within_a_save: int
    weights: dict[str, bytes]
    report_steps: list[int]
    episodes: str


def run(workload: str, kills: int, seed: int) -> Outcome:
    chance, made, within_a_save = random.Random(seed), 0, 0
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), f"train {workload} --resume --threads 1 --out {name}"
        for _ in range(kills):
            with start(command) as process:
                if chance.random() < 0.2:  # while it starts, loads or compiles
                    time.sleep(chance.uniform(0.5, 3))
                else:
                    read_until(process, '{"steps"')
                    time.sleep(chance.uniform(0, 0.3))
                process.kill()
            made += process.returncode < 0
            within_a_save += any(folder.rglob(f"*.{process.pid}.draft"))
        with start(command) as process:
            output = process.communicate()[0]
        if process.returncode or "not exact" in output:
            raise RuntimeError(output)
        weights: dict[str, Any] = load_file(folder / "policy.safetensors")
        reports = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        return Outcome(
            made,
            within_a_save,
            {name: array.tobytes() for name, array in weights.items()},
            [report["steps"] for report in reports],
            (folder / "episodes.jsonl").read_text(),
        )


def check() -> bool:
    workloads = [WORKLOADS[n % len(WORKLOADS)] for n in range(KILLS // KILLS_PER_RUN)]
    with ThreadPoolExecutor(usable_cores()) as pool:
        unbroken = dict(zip(WORKLOADS, pool.map(lambda w: run(w, 0, 0), WORKLOADS), strict=True))
        pending = [pool.submit(run, w, KILLS_PER_RUN, seed) for seed, w in enumerate(workloads)]
        outcomes = [future.result() for future in pending]
    pairs = [(outcome, unbroken[w]) for outcome, w in zip(outcomes, workloads, strict=True)]
    same = {
        field: sum(getattr(ours, field) == getattr(theirs, field) for ours, theirs in pairs)
        for field in ("weights", "report_steps", "episodes")
    }
    kills, within = (sum(column) for column in list(zip(*outcomes, strict=True))[:2])
    print(f"{kills} kills in {len(pairs)} runs, {within} while a file was being written.")
    print("Runs that equal the unbroken one in", ", ".join(f"{k}: {n}" for k, n in same.items()))
    return kills == KILLS and set(same.values()) == {len(pairs)}
