"""Starting the servers that are measured."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Running(NamedTuple):
    port: int
    process_id: int
    reports: Path  # JSON lines; the last is the summary, once the server has stopped


@contextmanager
def _started(arguments: list[str], folder: Path) -> Iterator[Running]:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        port = json.loads(process.stdout.readline())["port"]
        with (folder / "reports").open("wb") as file:
            copier = subprocess.Popen(["cat"], stdin=process.stdout, stdout=file)
        try:
            yield Running(port, process.pid, folder / "reports")
        finally:
            process.terminate()  # a background job ignores SIGINT
            copier.wait()


@contextmanager
def echo_server() -> Iterator[Running]:
    command = ["-m", f"{__package__}.echo"]
    with tempfile.TemporaryDirectory() as folder, _started(command, Path(folder)) as server:
        yield server


@contextmanager
def training_server(folder: Path, *options: str) -> Iterator[Running]:
    """PPO with its defaults, unless the options say otherwise."""
    command = [
        "-m",
        "paceline",
        "serve",
        "--port=0",
        "--json",
        "--quiet",
        f"--out={folder / 'run'}",
    ]
    with _started([*command, *options], folder) as server:
        yield server
