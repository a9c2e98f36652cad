"""What only a process of its own can show."""

import json
import os
import pty
import shlex
import signal
from contextlib import suppress
from pathlib import Path

import pytest

import paceline as pl
from tests.cli.calling import TINY, TOYS
from tests.envs import toys
from tests.envs.processes import PATIENCE, eventually, started
from tests.policy.untrained import untrained_for


def command(text, **options):
    return started("-m", "paceline", *shlex.split(text), **options)


@pytest.mark.parametrize("text", ["--help", "train --help", "list"])
def test_help_and_list_do_not_import_jax(text):
    with command(text, variables={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        imports = process.communicate(timeout=PATIENCE)[1]
    modules = {line.split()[-1] for line in imports.splitlines()}
    assert (process.returncode, "typer" in modules, "jax" in modules) == (0, True, False)


@pytest.mark.parametrize(("workers", "number"), [(0, signal.SIGINT), (1, signal.SIGTERM)])
def test_a_signal_keeps_the_policy_though_a_step_never_returns(workers, number):
    options = f"--env-arg after=7 --workers {workers} --out run --json"
    with command(f"train {TOYS}:Stuck {TINY} {options}") as process:
        assert eventually(Path("stuck").exists)
        process.send_signal(number)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, "Traceback" in err) == (128 + number, False)
    assert json.loads(out.splitlines()[-1])["steps"] == pl.load("run").origin.steps == 14


def test_a_terminal_gets_a_live_bar_and_its_cursor_back_after_ctrl_c():
    screen, terminal = pty.openpty()
    text = f"train jax/CartPole-v1 {TINY} --steps 1e15 --out run"
    variables = {"TERM": "xterm", "COLUMNS": "120"}
    with command(text, stderr=terminal, variables=variables) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b" left") < 3:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux says that the other side has closed
            while more := os.read(screen, 4096):
                shown += more
        assert process.wait(PATIENCE) == 130
    os.close(screen)
    assert shown.count(b"\r\x1b[2K") >= 3  # redrawn in place
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
    assert b"Interrupted" in shown
    assert pl.load("run").origin.steps > 0


def test_ctrl_c_ends_an_evaluation_that_is_stuck():
    untrained_for(toys.Stuck).save("policy.safetensors")
    with command(f"eval . {TOYS}:Stuck --workers 0 --json") as process:
        assert eventually(Path("stuck").exists)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, out, "Traceback" in err) == (130, "", False)
