"""Commands that start a Ray, or join one."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from paceline_client import Client

import paceline as pl
from tests.envs.processes import output_of
from tests.runs.running import lines_of
from tests.server.running import BOX, TWO, serving


@pytest.mark.thorough
@pytest.mark.parametrize("options", ["--algo a2c --set combine=average", "--algo dqn"])
def test_serve_deals_its_clients_among_learners(options):
    small = "--set hidden=[] --set rollout=8 --set learning_rate=0.05 --envs 2"
    small += " --set warmup=50" * ("dqn" in options)
    with serving(*f"{options} {small} --ray local --learners 2 --out run".split()) as server:
        agents = [Client(server.address, BOX, TWO) for _ in range(2)]
        actions = [agent.start([0, 0]) for agent in agents]
        for _ in range(1000):
            actions = [x.step([0, 0], action) for x, action in zip(agents, actions, strict=True)]
        family = psutil.Process(server.process.pid).children(recursive=True)
        *_, report, summary = server.finish(signal.SIGTERM)
    assert (summary["steps"], report["members"]) == (2000, 2)
    assert report["learned_steps"] > 1800
    assert pl.load("run").act([0, 0])[0] == 1
    assert not psutil.wait_procs(family, timeout=20)[1]


@pytest.mark.thorough
def test_a_second_node_gets_the_users_files_and_the_run_outlives_it():
    script = Path(__file__).with_name("two_nodes.py")
    print(output_of(str(script), os.fspath(Path.cwd())))
    reports = lines_of("run/metrics.jsonl")
    assert reports[0]["members"] == 2
    assert reports[-1]["replaced_members"] >= 1
    assert reports[-1]["steps"] >= 100_000
    # The run depends on timing, and its last policy varies more than its peak. Chance gets 22.
    assert max(report["return_mean"] or 0 for report in reports) > 200
