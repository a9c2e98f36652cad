"""Parses and checks the command line."""

import argparse
import math
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .interpreters import Version, python_version
from .peers import PEERS
from .processes import CommandError
from .workloads import Workload, load_workloads


@dataclass(frozen=True)
class Options:
    """What the command line asked for."""

    workloads: list[Workload]
    rounds: int
    seconds: float
    extra_peers: list[str]
    pythons: dict[str, Version]
    json_file: Path | None


def parse_options() -> Options:
    """Read the command line, and exit with a message if it is wrong."""
    workloads = load_workloads()
    names = [name for each in workloads for name in (each.group, each.name) if name]
    known_names = ", ".join(dict.fromkeys(names))
    parser = _build_parser(known_names)
    arguments = parser.parse_args()

    selected = set(arguments.workloads or (each.name for each in workloads if not each.on_gpu))
    if unknown := selected.difference(names):
        parser.error(f"unknown workload {min(unknown)}; choose from {known_names}")
    if unknown := set(arguments.peers).difference(PEERS):
        parser.error(f"unknown peer {min(unknown)}; choose from {', '.join(PEERS)}")
    if arguments.rounds < 1 or not 0 < arguments.seconds < math.inf:
        parser.error("--rounds and --seconds must be positive")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json: cannot write a file at {arguments.json}")
    return Options(
        workloads=[each for each in workloads if selected & {each.name, each.group}],
        rounds=arguments.rounds,
        seconds=arguments.seconds,
        extra_peers=arguments.peers,
        pythons=dict(arguments.python or [_interpreter(sys.executable)]),
        json_file=arguments.json,
    )


def _build_parser(known_names: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description="Compare Paceline's steady-state speed with its peers', at equal settings.",
        epilog="The exit status is 1 if a run failed or a floor was missed.",
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"{known_names} (default: all but gpu)")
    add("--rounds", type=int, default=5, metavar="N", help="runs of each side (default: 5)")
    add("--seconds", type=float, default=5.0, metavar="S", help="measured per run (default: 5)")
    add(
        "--peers",
        type=lambda text: text.lower().split(","),
        default=[],
        metavar="A,B",
        help=f"peers to run besides the fastest, where they can: {', '.join(PEERS)}",
    )
    add(
        "--python",
        type=_interpreter,
        action="append",
        metavar="PATH",
        help="an interpreter that has Paceline; may be repeated (default: this one)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every round's figures here")
    return parser


def _interpreter(command: str) -> tuple[str, Version]:
    # Not resolved: following the symbolic link would leave the virtual environment.
    python = str(Path(shutil.which(command) or command).absolute())
    try:
        return python, python_version(python)
    except CommandError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
