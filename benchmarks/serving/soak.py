"""`python -m benchmarks.serving.soak`: PPO trains while clients join, stall and are killed."""

import argparse
import json
import multiprocessing
import random
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from paceline_client import Client, RunOver

from .servers import training_server

PROCESSES, CLIENTS_EACH = 16, 16
MOST_GROWTH = 0.03

_SENT, _ANSWERED = 0, 1


def _live(port: int, counts: Any, number: int) -> None:
    """Play short episodes with pauses, and now and then misbehave and come back."""
    chance = random.Random()
    while True:
        with Client(f"127.0.0.1:{port}", {"box": {"shape": [4]}}, {"discrete": 2}) as agent:
            action = None
            while chance.random() > 0.005:
                observation = [chance.random() for _ in range(4)]
                if action is None:
                    action = agent.start(observation)
                else:
                    counts[2 * number + _SENT] += 1
                    action = agent.step(observation, action, chance.random() < 0.05)
                    counts[2 * number + _ANSWERED] += 1
                time.sleep(chance.uniform(1, 20) if chance.random() < 0.002 else 0.03)
        if chance.random() < 0.2:
            with socket.create_connection(("127.0.0.1", port)) as stammering:
                stammering.sendall(b"\0\0\1\0half a message")
                time.sleep(chance.uniform(0, 40))


def _host_clients(port: int, counts: Any, first: int) -> None:
    def live(number: int) -> None:
        with suppress(RunOver):
            _live(port, counts, number)

    for number in range(first, first + CLIENTS_EACH):
        threading.Thread(target=live, args=[number]).start()


def _churn(port: int, counts: Any, server: psutil.Process, seconds: float) -> tuple[list[int], int]:
    """The server's memory in each second, and how many clients were killed."""
    context, memory, killed = multiprocessing.get_context("spawn"), [], 0

    def start(index: int) -> Any:
        process = context.Process(target=_host_clients, args=[port, counts, index * CLIENTS_EACH])
        process.start()
        return process

    processes = [start(index) for index in range(PROCESSES)]
    try:
        while len(memory) < seconds:
            time.sleep(1)
            memory.append(server.memory_info().rss)
            if len(memory) % 3 == 0:
                processes[index := random.randrange(PROCESSES)].kill()
                processes[index].join()
                processes[index], killed = start(index), killed + CLIENTS_EACH
    finally:
        for process in processes:
            process.kill()
            process.join()
    return memory, killed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving.soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, metavar="S")
    seconds = parser.parse_args().seconds

    counts = multiprocessing.get_context("spawn").RawArray("q", 2 * PROCESSES * CLIENTS_EACH)
    with tempfile.TemporaryDirectory() as folder:
        with training_server(Path(folder)) as server:
            memory, killed = _churn(server.port, counts, psutil.Process(server.process_id), seconds)
            time.sleep(2)
        report = json.loads(server.reports.read_text().splitlines()[-2])

    # The first two fifths are left for compiling each size of batch.
    fifth = len(memory) // 5
    before, after = median(memory[2 * fifth : 3 * fifth]), median(memory[-fifth:])
    answered, sent = sum(counts[_ANSWERED::2]), sum(counts[_SENT::2])
    fates = {fate: report[f"{fate}_steps"] for fate in ("learned", "stale", "dropped", "waiting")}
    print(f"Clients killed: {killed:,}. Episodes abandoned: {report['abandoned_episodes']:,}.")
    print(f"Memory: {before / 1e6:.0f} MB in the third fifth, {after / 1e6:.0f} MB in the last.")
    print(f"Steps: {answered:,} answered <= {report['steps']:,} accepted <= {sent:,} sent.")
    print(f"Of those accepted: {fates}.")
    is_flat = after <= before * (1 + MOST_GROWTH)
    adds_up = answered <= report["steps"] == sum(fates.values()) <= sent
    return 0 if is_flat and adds_up else 1


if __name__ == "__main__":
    sys.exit(main())
