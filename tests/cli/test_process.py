"""What only a process of its own can show."""

import json
import os
import pty
import shlex
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import paceline as pl
from tests.cli.calling import TINY, TOYS, paceline
from tests.envs import toys
from tests.envs.driving import assert_same
from tests.envs.processes import PATIENCE, eventually, started
from tests.policy.untrained import untrained_for
from tests.runs.running import final_state, untimed_reports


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


SLOW_TO_COMPILE = """
import pathlib, sys, time
import jax.stages
from paceline.cli.main import main

def compile(self, *arguments, original=jax.stages.Lowered.compile):
    if "{program}" in self.as_text()[:50]:
        pathlib.Path("compiling").touch()
        time.sleep(300)
    return original(self, *arguments)

jax.stages.Lowered.compile = compile
main()
"""


@pytest.mark.parametrize("program", ["_begin", "_advance"])
def test_a_signal_does_not_wait_for_a_compile(program):
    arguments = shlex.split(f"train {TOYS}:Count {TINY} --out run")
    with started("-c", SLOW_TO_COMPILE.format(program=program), *arguments) as process:
        assert eventually(Path("compiling").exists)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGHUP)
        err = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, "Traceback" in err) == (129, False)
    assert workers
    assert not any(worker.is_running() for worker in workers)


def test_signals_and_a_kill_end_on_the_weights_of_an_unbroken_run():
    text = f"train {TOYS}:Drift {TINY} --steps 60k --checkpoint-every 5k --resume --json --out"
    for number, workers in ((signal.SIGUSR1, 0), (signal.SIGKILL, 2), (signal.SIGTERM, 1)):
        with command(f"{text} broken --workers {workers}") as process:
            for _ in range(12):
                process.stdout.readline()
            process.send_signal(number)
            err = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
        assert "not exact" not in err
    for name in ("broken", "whole"):
        assert paceline(f"{text} {name} --workers 0").status == 0
    assert_same(final_state("broken"), final_state("whole"))
    assert [x["steps"] for x in untimed_reports("broken")] == [
        x["steps"] for x in untimed_reports("whole")
    ]
