"""The command `python -m benchmarks.serving`. It prints a Markdown table."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .loads import CartPoles, EchoConnection, Measured, measure
from .servers import echo_server, training_server


class Workload(NamedTuple):
    connections: int
    agents: int  # on each
    floor: float = 0  # none
    goal: float = 0
    messages: int = 1  # in flight on each


# Against the echo server; but where one connection has many agents, against lockstep training.
WORKLOADS = {
    "32-connections": Workload(32, 1, 0.15, 0.4),
    "64-agents": Workload(1, 64, 0.5, 0.8, messages=2),  # as `paceline_client.play` sends them
    "64-agents-at-once": Workload(1, 64),
    "one-agent": Workload(1, 1, 0.3, 0.6),
}


def served(workload: Workload, seconds: float, options: list[str]) -> Measured:
    with tempfile.TemporaryDirectory() as folder, training_server(Path(folder), *options) as server:
        loads = []
        for _ in range(workload.connections):
            loads += CartPoles.connect(server.port, workload.agents, workload.messages)
        return measure(loads, seconds)


def reference(workload: Workload, seconds: float) -> Measured:
    if workload.agents > 1:
        return _lockstep(workload.agents, seconds)
    with echo_server() as server:
        return measure([EchoConnection(server.port) for _ in range(workload.connections)], seconds)


def _lockstep(envs: int, seconds: float) -> Measured:
    command = [sys.executable, "-m", "paceline", "train", "CartPole-v1", "--preset=none", "--json"]
    command += ["--quiet", f"--envs={envs}", "--steps=1e9", "--set=report_every=50_000"]
    reports: list[dict[str, float]] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*command, f"--out={folder}"], stdout=subprocess.PIPE) as process,
    ):
        for line in process.stdout or ():
            reports.append(json.loads(line))
            if (elapsed := reports[-1]["seconds"] - reports[0]["seconds"]) >= seconds:
                break
        process.terminate()
        process.communicate()
    return Measured((reports[-1]["steps"] - reports[0]["steps"]) / elapsed)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.serving",
        description="Time the server while PPO trains, in alternation with a reference.",
        epilog="The exit status is 1 if a floor is missed.",
    )
    parser.add_argument("--only", choices=WORKLOADS, nargs="+", default=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--seconds", type=float, default=3.0, metavar="S")
    parser.add_argument("--realtime", action="store_true", help="serve with --realtime")
    arguments = parser.parse_args()

    print("| Workload | Steps/s | Reference | Ratio (min-max) | Floor | Goal | p50 | p99 |")
    print("| --- " * 8 + "|")
    all_hold = True
    for name in arguments.only:
        workload, options = WORKLOADS[name], ["--realtime"] * arguments.realtime
        rounds = [
            (served(workload, arguments.seconds, options), reference(workload, arguments.seconds))
            for _ in range(arguments.rounds)
        ]
        ratios = [ours.per_second / theirs.per_second for ours, theirs in rounds]
        ours, theirs = (
            Measured(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)
        )
        all_hold &= median(ratios) >= workload.floor
        aims = " | ".join(f"{aim:.0%}" if aim else "" for aim in (workload.floor, workload.goal))
        print(
            f"| {name} | {ours.per_second:,.0f} | {theirs.per_second:,.0f} "
            f"| {median(ratios):.0%} ({min(ratios):.0%}-{max(ratios):.0%}) | {aims} "
            f"| {1e3 * ours.p50:.2f} ms | {1e3 * ours.p99:.2f} ms |",
            flush=True,
        )
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
