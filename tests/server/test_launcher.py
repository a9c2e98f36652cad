import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from paceline import EnvError, UsageError
from paceline.server.launcher import RESTARTS, Launcher
from tests.envs.processes import eventually, started


def launcher(code, log=print):
    return Launcher(
        shlex.join([sys.executable, "-S", "-c", code]), {"PACELINE_ADDRESS": "here"}, log
    )


def test_each_copy_gets_the_address_and_its_number_and_may_finish():
    simulators = launcher(
        "from os import environ as e; open(e['PACELINE_ADDRESS'] + e['PACELINE_COPY'], 'x')"
    )
    simulators.start(2)
    assert eventually(lambda: simulators.tend() or simulators.have_all_finished)
    assert sorted(path.name for path in Path().iterdir()) == ["here0", "here1"]


def test_a_crash_is_restarted_within_a_budget():
    log = []
    simulators = launcher("raise SystemExit(7)", log.append)
    simulators.start(1)
    with pytest.raises(EnvError, match=f"crashed {RESTARTS + 1} times, last with exit status 7"):
        eventually(simulators.tend)
    assert len(log) == RESTARTS


def test_stopping_ends_a_stubborn_simulator_and_its_children(monkeypatch):
    monkeypatch.setattr("paceline.server.launcher._SECONDS_TO_LEAVE", 0.2)
    stubborn = "import os, signal, time; signal.signal(15, signal.SIG_IGN); os.fork(); "
    simulators = launcher(stubborn + "open(str(os.getpid()), 'x'); time.sleep(600)")
    simulators.start(1)
    assert eventually(lambda: len(list(Path().iterdir())) == 2)
    family = [psutil.Process(int(path.name)) for path in Path().iterdir()]
    simulators.stop(were_told=True)
    assert eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in family))


def test_a_missing_program_is_named():
    with pytest.raises(UsageError, match="Cannot launch no-such-simulator"):
        Launcher("no-such-simulator --fast", {}, print).start(1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's kernel can do it")
def test_a_simulator_does_not_outlive_a_killed_server():
    code = "from paceline.server.launcher import *; each = Launcher('sleep 600', {}, print); "
    with started("-c", code + "each.start(1); print(flush=True); time.sleep(600)") as server:
        server.stdout.readline()
        (simulator,) = psutil.Process(server.pid).children()
    assert eventually(lambda: is_gone(simulator))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
