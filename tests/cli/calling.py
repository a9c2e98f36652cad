"""Running the command in this process, which saves importing JAX again."""

import json
import os
import shlex
import sys
import tempfile
import warnings
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from paceline.cli.main import main
from tests.envs import jax_toys, toys

TINY = "--algo a2c --preset none --envs 2 --set hidden=[4] --set rollout=4"
TOYS, JAX_TOYS = shlex.quote(toys.__file__), shlex.quote(jax_toys.__file__)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def paceline(command):
    """Captures by descriptor, as `--json` redirects them."""
    with ExitStack() as stack:
        files = []
        for descriptor, redirect in ((1, redirect_stdout), (2, redirect_stderr)):
            files.append(stack.enter_context(tempfile.TemporaryFile("w+")))
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            os.dup2(files[-1].fileno(), descriptor)
            stream = stack.enter_context(os.fdopen(descriptor, "w", 1, closefd=False))
            stack.enter_context(redirect(stream))
        stack.enter_context(patch.object(sys, "argv", ["paceline", *shlex.split(command)]))
        stack.enter_context(patch.object(warnings, "formatwarning", warnings.formatwarning))
        with pytest.raises(SystemExit) as ended:
            main()
        for file in files:
            file.seek(0)
        return Result(ended.value.code, *(file.read() for file in files))
