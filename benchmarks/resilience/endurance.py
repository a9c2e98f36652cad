"""Memory and open files over runs of ten times the usual length, with a hundred checkpoints."""

import json
import tempfile

import psutil

from .commands import OWN_FILE, start

MOST_GROWTH = 1.03
WORKLOADS = {
    "PPO, a user's file, 2 workers": f"{OWN_FILE} --workers 2 --steps 5M --checkpoint-every 50k",
    "DQN, CartPole-v1": "CartPole-v1 --algo dqn --steps 500k --checkpoint-every 5k",
}


def measure(workload: str) -> list[tuple[float, int]]:
    """Megabytes and open files of all the run's processes, at each report."""
    samples = []
    with tempfile.TemporaryDirectory() as out, start(f"train {workload} --out {out}") as process:
        trainer = psutil.Process(process.pid)
        assert process.stdout is not None
        for line in process.stdout:
            if line.startswith('{"steps"') and len(samples) < 95:
                family = [trainer, *trainer.children(recursive=True)]
                memory = sum(member.memory_info().rss for member in family) / 1e6
                samples.append((memory, sum(member.num_fds() for member in family)))
        if process.wait():
            raise RuntimeError(f"{workload} failed")
    return samples


def check() -> bool:
    """From half-way, when the copies that judge the best policy have been opened."""
    holds = True
    print("| Run | MB at 10%, 50% and 90% | Open files at the same points |\n| --- | --- | --- |")
    for name, workload in WORKLOADS.items():
        samples = measure(workload)
        # The least nearby, as a sample may catch a save under way.
        memory, files = (
            [min(x[i] for x in samples[n : n + 5]) for n in (10, 50, 90)] for i in (0, 1)
        )
        print(f"| {name} | {', '.join(f'{x:.0f}' for x in memory)} | {json.dumps(files)[1:-1]} |")
        holds &= memory[2] <= MOST_GROWTH * memory[1] and files[2] <= files[1]
    return holds
