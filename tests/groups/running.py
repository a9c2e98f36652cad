"""The command in a process of its own, and children that compile quickly."""

import shlex

from tests.envs.processes import started


def command(text):
    return started("-m", "paceline", *shlex.split(text))
