"""The processes, with tasks that need no JAX."""

import os
import signal
from contextlib import closing
from functools import partial

import psutil
import pytest

import paceline as pl
from paceline.core.machine import usable_cores
from paceline.core.stop import Stop
from paceline.groups.crew import Assignment, Crew


def outcomes(*tasks, size=1, on_news=lambda news: True, time_limit=None):
    """Each task's result or error, by its position."""
    found = {}
    keepers = (partial(found.__setitem__, position) for position in range(len(tasks)))
    with closing(Crew(size, None, Stop(), time_limit)) as crew:
        crew.run(Assignment(t, on_news, keep, keep) for t, keep in zip(tasks, keepers, strict=True))
    return found


def raising(error):
    def task(tell):
        raise error

    return task


def test_a_process_is_used_again_until_it_dies():
    def identify(tell):
        return os.getpid()

    def crash(tell):
        os.kill(os.getpid(), signal.SIGKILL)

    found = outcomes(identify, raising(KeyError("lost")), identify, crash, identify)
    assert found[0] == found[2] != found[4]
    assert found[1].startswith("Traceback")
    assert "signal 9" in found[3]
    assert not psutil.pid_exists(found[4])


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux has affinity")
def test_processes_share_out_all_the_cores():
    size = min(2, usable_cores())
    found = outcomes(*[lambda tell: os.sched_getaffinity(0)] * size, size=size)
    assert sorted(x for share in found.values() for x in share) == sorted(os.sched_getaffinity(0))


def test_a_mistake_is_the_commands_only_if_no_task_begins():
    refuse = raising(pl.UsageError("No."))
    assert outcomes(refuse, lambda tell: "ran", refuse, refuse) == {
        0: "No.",
        1: "ran",
        2: "No.",
        3: "No.",
    }
    with pytest.raises(pl.UsageError, match="No"):
        outcomes(refuse, refuse, lambda tell: "ran")


def test_the_time_limit_ends_a_task_and_begins_no_other():
    assert outcomes(lambda tell: signal.pause(), lambda tell: "ran", time_limit=0.3) == {}


def test_an_error_in_the_parent_lets_a_task_finish_saving(tmp_path):
    def task(tell):
        signal.signal(signal.SIGTERM, lambda *_: None)  # as a run does
        while tell("news"):
            pass
        (tmp_path / "saved").touch()

    with pytest.raises(ZeroDivisionError):
        outcomes(task, on_news=lambda news: 1 / 0)
    assert (tmp_path / "saved").exists()


def test_a_task_cannot_start_a_crew_of_its_own():
    with pytest.raises(pl.UsageError, match="__main__"):
        outcomes(lambda tell: Crew(1, None, Stop(), None))
