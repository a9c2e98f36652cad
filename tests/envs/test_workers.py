import copy
import linecache
import os
import random
import signal
import threading
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from paceline import EnvError, UsageError
from paceline.core.stop import Stop
from paceline.envs.step_cost import StepCost, choose_processes
from tests.envs import jax_toys, toys
from tests.envs.driving import assert_same, experience, opened, vector
from tests.envs.processes import eventually, output_of, started

OPENING = """
import gymnasium as gym
import numpy as np
from paceline.core.stop import Stop
from paceline.envs.sources import Request, resolve
from tests.envs import toys

def step_once(env):
    batch = resolve(env).open(Request(2, 2, 0, {}, None))
    batch.reset(np.array([1, 2]), False, Stop())
    batch.step(Stop())
    print(batch.workers, batch.board.rewards.tolist())
    batch.close()
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_workers_share_out_the_copies_import_no_jax_and_end_with_the_pool(monkeypatch):
    unused = gym.envs.registration.EnvSpec("Unused-v0", jax_toys.Count)
    monkeypatch.setitem(gym.registry, unused.id, unused)
    ids, has_jax = experience(toys.Process, 1, copies=4, workers=2).observation[-1].T
    assert np.unique(ids, return_counts=True)[1].tolist() == [2, 2]
    assert os.getpid() not in ids
    assert not has_jax.any()
    assert not any(psutil.pid_exists(int(number)) for number in ids)


@pytest.mark.parametrize("env", [toys.Draw, "CartPole-v1"])
def test_random_experience_does_not_depend_on_the_number_of_workers(env):
    expected = experience(env, 30, copies=5)
    for workers in (2, None):
        assert_same(experience(env, 30, copies=5, workers=workers), expected)


def test_each_copy_has_its_own_global_generators_however_copies_are_shared_out():
    first, again = (experience(toys.GlobalDraw, 3, workers=n).observation for n in (2, None))
    assert len(np.unique(first)) == 8
    assert_same(again, first)


@pytest.mark.parametrize("kind", ["function", "vector"])
def test_global_generators_follow_the_seed_in_this_process_too_and_are_given_back(kind):
    env = toys.GlobalDraw if kind == "function" else vector(toys.GlobalDraw)

    def start(seed):
        random.seed()
        np.random.seed()
        pythons, numpys = copy.deepcopy((random.getstate(), np.random.get_bit_generator()))
        with opened(env, seed=seed) as batch:
            batch.reset(np.array([seed, seed + 1]), False, Stop())
        assert random.getstate() == pythons
        assert np.random.random() == np.random.RandomState(numpys).random()
        return batch.board.observations[0].tolist()

    assert start(0) == start(0) != start(7)


def test_a_script_needs_no_guard_for_its_own_classes_lambdas_and_registrations():
    script = """
print("the script runs")
type Pay[T] = int | T
class Own(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self, pay: Pay[float] = 1):
        self.pay = pay
    def reset(self, *, seed: NeverImported = None, options=None):
        super().reset(seed=seed)
        return 0, {}
    def step(self, action):
        print("a step")
        return 0, self.pay, False, False, {}

gym.register("Own-v0", Own, kwargs={"pay": 3})
step_once(Own)
step_once(lambda: Own(2))
step_once("Own-v0")
step_once(lambda: gym.make("Own-v0", pay=4))
"""
    Path("script.py").write_text(OPENING + script)
    paid = [f"2 [{pay}.0, {pay}.0]" for pay in (1, 2, 3, 4)]
    assert output_of("script.py").splitlines() == ["the script runs", *paid]


def test_a_workers_traceback_shows_the_lines_of_a_notebooks_cell(monkeypatch):
    cell, names = "def make():\n    return 1 / 0\n", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, "cell-7", (0, None, cell.splitlines(True), "cell-7"))
    exec(compile(cell, "cell-7", "exec"), names)
    with pytest.raises(EnvError, match=r'"cell-7", line 2, in make\s+return 1 / 0'):
        opened(names["make"], workers=1)


def test_a_stuck_worker_and_its_simulator_end_when_the_trainer_is_killed():
    script = OPENING + "step_once(lambda: toys.Stuck(simulator=True))"
    with started("-c", script, stdout=None, stderr=None) as trainer:
        assert eventually(lambda: len(psutil.Process(trainer.pid).children(recursive=True)) == 4)
        assert eventually(Path("stuck").exists)
        family = psutil.Process(trainer.pid).children(recursive=True)
        trainer.send_signal(signal.SIGKILL)
        try:
            assert eventually(lambda: not any(map(is_alive, family)), seconds=20)
        finally:
            for process in filter(is_alive, family):
                process.kill()


@pytest.mark.parametrize("workers", [0, 1])
def test_an_environment_is_stepped_on_the_thread_that_made_it(workers):
    seen = experience(toys.Database, 4, workers=workers).observation
    assert seen[:, 1, 0].tolist() == [0, 1, 2, 3, 0]


@pytest.mark.parametrize("workers", [0, 2])
def test_every_copy_is_closed(workers):
    experience(toys.Closing, 1, copies=3, workers=workers, log="log")
    events = Path("log").read_text().split()
    assert events.count("closed") == events.count("made") >= 3


def test_a_function_that_cannot_be_sent_stays_here_unless_workers_were_asked_for():
    lock = threading.Lock()

    def make():
        with lock:
            return toys.Count()

    with opened(make, workers=None) as batch:
        assert batch.workers == 0
    with pytest.raises(UsageError, match="Use workers=0"):
        opened(make, workers=1)


@pytest.mark.parametrize(
    ("seconds", "cpu_seconds", "copies", "expected"),
    [
        (1e-6, 1e-6, 8, 1),  # too little work to hand over
        (1e-3, 1e-3, 16, 4),
        (1e-3, 1e-3, 3, 3),
        (1e-2, 1e-5, 16, 16),  # mostly waiting
        (4e-3, 1e-3, 32, 16),
        (1.0, 0.0, 1000, 64),
    ],
)
def test_the_number_of_processes_on_four_cores(seconds, cpu_seconds, copies, expected):
    assert choose_processes(StepCost(seconds, cpu_seconds), copies, cores=4) == expected
