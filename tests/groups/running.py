"""The command in a process of its own, and children that compile quickly."""

import os
import shlex
import sys

import pytest

from tests.envs.processes import started


def command(text):
    variables = {"PYTHONPATH": os.pathsep.join(sys.path)}
    return started("-m", "paceline", *shlex.split(text), variables=variables)


@pytest.fixture(autouse=True)
def quick_compiles_everywhere(quick_compiles, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
