"""One seed of one side: its seconds to the mark, or infinity if it does not get there."""

import json
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ..speed.peers import ensure_installed
from ..speed.processes import CommandTimeoutError, run_command
from ..speed.sides import THREAD_VARIABLES
from .race import RESULT_PREFIX, FinishLine, Race


def time_paceline(race: Race, seed: int, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paceline", "train", race.env, f"--algo={race.algorithm}"]
        command += [f"--seed={seed}", f"--stop-at={race.mark}", f"--out={folder}", *flags]
        started = time.perf_counter()
        run_command(command)
        seconds = time.perf_counter() - started
        episodes, reports = (
            _lines(Path(folder, f"{log}.jsonl")) for log in ("episodes", "metrics")
        )
    line = FinishLine(race)
    for episode in episodes:
        line.add(episode["return"])
        if line.crossed:
            report = next(each for each in reports if each["steps"] >= episode["step"])
            return seconds if race.whole_process else report["seconds"] - report["compile_seconds"]
    return math.inf


def time_peer(name: str, race: Race, peer: int, seed: int) -> float:
    """On one thread, which is the quickest for networks of these sizes."""
    library = race.peers[peer].library
    command = [ensure_installed(library), "-m", f"{__package__}.run_{library}", name]
    started = time.perf_counter()
    try:
        output = run_command(
            [*command, str(peer), str(seed)], dict.fromkeys(THREAD_VARIABLES, "1"), race.patience
        )
    except CommandTimeoutError:
        return math.inf
    seconds = time.perf_counter() - started
    training = json.loads(output.partition(RESULT_PREFIX)[2].splitlines()[0])
    return math.inf if training is None else seconds if race.whole_process else training


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
