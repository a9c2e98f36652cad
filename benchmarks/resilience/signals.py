"""How long a signal takes to end the process, whatever it is doing."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from .commands import OWN_FILE, read_until, start

MOST_SECONDS = 5.0
TRAIN = f"train {OWN_FILE} --workers 2 --envs 8 --steps 1e9 --set report_every=50k"
Wait = Callable[["subprocess.Popen[str]", Path], object]


def _saving(process: subprocess.Popen[str], folder: Path) -> None:
    read_until(process, '{"steps"')
    while not any(folder.glob("checkpoints/.*.npz.*")):
        time.sleep(0.001)


# For each: the command, and a wait for the moment.
MOMENTS: dict[str, tuple[str, Wait]] = {
    "compiling": (
        f"{TRAIN} --set memory=lstm --set curiosity=0.1 --out RUN",
        lambda process, _: (read_until(process, "Run folder"), time.sleep(0.5)),
    ),
    "training": (f"{TRAIN} --out RUN", lambda process, _: read_until(process, '{"steps"')),
    "training on Ray": (
        f"train {OWN_FILE} --steps 10M --ray local --actors 2 --out RUN",
        lambda process, _: read_until(process, '{"steps"'),
    ),
    "saving": (
        f"{TRAIN} --algo dqn --set warmup=1e9 --checkpoint-every 500k --out RUN",
        _saving,
    ),
    "evaluating": (
        f"eval RUN/../training-SIGINT {OWN_FILE} --episodes 1M --workers 2",
        lambda *_: time.sleep(5),
    ),
}


def check() -> bool:
    holds = True
    print("| While | Signal | Seconds | Exit status | Processes and segments left |")
    print("| --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as root:
        for moment, (command, wait) in MOMENTS.items():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                folder = Path(root, f"{moment.replace(' ', '-')}-{number.name}")
                folder.mkdir()
                segments = set(Path("/dev/shm").iterdir())
                with start(command.replace("RUN", str(folder)), PACELINE_CACHE="off") as process:
                    wait(process, folder)
                    family = psutil.Process(process.pid).children(recursive=True)
                    sent = time.perf_counter()
                    os.killpg(process.pid, number)
                    process.communicate()
                    seconds = time.perf_counter() - sent
                # Two agents of Ray's take a minute to notice that their node was killed.
                lingers = "--ray" in command and number == signal.SIGKILL
                alive = psutil.wait_procs(family, timeout=90 if lingers else 2)[1]
                left = sum(child.status() != psutil.STATUS_ZOMBIE for child in alive)
                left += len(set(Path("/dev/shm").iterdir()) - segments)
                status = process.returncode
                print(
                    f"| {moment} | {number.name} | {seconds:.2f} | {status} | {left} |", flush=True
                )
                holds &= bool(family) and not left and seconds < MOST_SECONDS
                holds &= status in (128 + number, -signal.SIGKILL)
    return holds
