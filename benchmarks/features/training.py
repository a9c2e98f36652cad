"""Training runs on the command line, with nothing in the compilation cache."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..speed.processes import run_command

_TASKS = Path(__file__).with_name("tasks.py")
_DQN = "CartPole-v1 --algo dqn --set buffer_size={size}"

# A command, and for each size, the steps that it is given.
CASES: dict[str, tuple[str, dict[int, int]]] = {
    "environments": ("CartPole-v1 --envs {size}", {1: 50_000, 32: 150_000, 1024: 400_000}),
    "jax-environments": ("jax/CartPole-v1 --envs {size}", {1: 99_000, 32: 400_000, 1024: 400_000}),
    "buffer": (_DQN, {10_000: 30_000, 10_000_000: 30_000}),
    "prioritized-buffer": (f"{_DQN} --set prioritized=true", {10_000: 30_000, 10_000_000: 30_000}),
    "dict-keys": ("{tasks}:wide --env-arg keys={size}", {10: 40_000, 100: 10_000}),
    "image-side": ("{tasks}:pictures --env-arg side={size}", {40: 4096, 128: 2048}),
    "lstm-rollout": (
        "CartPole-v1 --set memory=lstm --set rollout={size}",
        {128: 20_000, 1280: 20_000},
    ),
}


def time_training(name: str) -> Iterator[tuple[str, ...]]:
    template, sizes = CASES[name]
    for size, steps in sizes.items():
        flags = [word.format(size=size, tasks=_TASKS) for word in template.split()]
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "paceline", "train", *flags, "--preset=none", "--json"]
            output = run_command(
                [*command, f"--steps={steps}", f"--out={folder}"], {"PACELINE_CACHE": "off"}
            )
        summary = json.loads(output.splitlines()[-1])
        cost = f"{1e6 / summary['steps_per_second']:,.1f} µs a step"
        yield f"{size:,}", cost, f"{summary['compile_seconds']:.1f} s to compile"
