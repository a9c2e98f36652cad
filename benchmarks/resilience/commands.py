"""Starting the `paceline` command."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

OWN_FILE = shlex.quote(f"{Path(__file__).parents[1]}/speed/wrapped_cartpole.py:make")


def start(arguments: str, **variables: str) -> subprocess.Popen[str]:
    """Its standard output has the JSON lines, and the messages among them."""
    return subprocess.Popen(
        [sys.executable, "-m", "paceline", *shlex.split(arguments), "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # so that its group can be signalled, as a terminal would
        env=os.environ | variables,
    )


def read_until(process: subprocess.Popen[str], text: str) -> str:
    assert process.stdout is not None
    seen = ""
    while text not in seen and (line := process.stdout.readline()):
        seen += line
    return seen
