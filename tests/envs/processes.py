"""Processes that a test starts. The time-outs only guard against hangs."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 120
_ROOT = str(Path(__file__).parents[2])


@contextmanager
def started(*arguments, variables=None, **streams):
    """Python, able to import the tests' environments."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    env = os.environ | {"PYTHONPATH": os.pathsep.join([_ROOT, *sys.path])} | (variables or {})
    with subprocess.Popen([sys.executable, *arguments], env=env, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(*arguments, variables=None):
    with started(*arguments, variables=variables) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, err
    return out


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
