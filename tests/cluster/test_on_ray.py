"""Runs on one private Ray, which listens on loopback alone."""

import ipaddress
from functools import partial

import psutil
import pytest
import ray

import paceline as pl
from paceline.cluster.connection import connected
from paceline.maths import counter
from tests.envs import toys
from tests.envs.processes import PATIENCE, started
from tests.runs.running import lines_of, train

train = partial(train, ray="local", out="run", resume=True)


@pytest.fixture(scope="module")
def cluster():
    with connected("local", 3):
        yield


def members():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if "_Host" in " ".join(child.cmdline())]


def test_a_private_ray_is_closed_to_others(cluster):
    children = psutil.Process().children(recursive=True)
    sockets = [x for child in children for x in child.net_connections() if x.status == "LISTEN"]
    addresses = [ipaddress.ip_address(x.laddr.ip) for x in sockets]
    assert addresses
    assert all((getattr(x, "ipv4_mapped", None) or x).is_loopback for x in addresses)
    assert not any("dashboard.py" in " ".join(child.cmdline()) for child in children)
    address = ray.get_runtime_context().gcs_address
    script = f"import ray._raylet as r; r.GcsClient('{address}').internal_kv_get(b'a', None, 5)"
    with started("-c", script, variables={"RAY_AUTH_TOKEN": "wrong"}) as stranger:
        assert "Authentication" in stranger.communicate(timeout=PATIENCE)[1]


def test_synchronous_actors_keep_their_budget_through_a_kill_a_hang_and_a_resume(cluster, capsys):
    seen = []

    def disturb(metrics):
        seen.append(metrics)
        if len(seen) == 3:
            members()[0].kill()
        if (metrics["members"], metrics["replaced_members"]) == (2, 1) and not frozen:
            frozen.append(members()[0])
            frozen[0].suspend()
        return (metrics["members"], metrics["replaced_members"]) != (2, 2)

    frozen, options = [], {"actors": 2, "envs": 4, "settings": {"step_timeout": 2}}
    try:
        first = train(toys.Draw, steps="1M", report_every=120, callback=disturb, **options)
    finally:
        for process in filter(psutil.Process.is_running, frozen):
            process.kill()
    assert first.stopped_by == "callback"
    assert capsys.readouterr().err.count("is being replaced") == 2
    assert sum(report["members"] == 1 for report in seen) > 2  # it went on meanwhile

    run = train(toys.Draw, steps=first.steps + 120, **options | {"actors": 1})
    report = lines_of("run/metrics.jsonl")[-1]
    # A rollout of four rows holds three steps and a reset.
    assert report["learned_steps"] == run.steps - report["stale_steps"] == 12 * run.updates
    assert counter.to_int(run.policy.state.normalizer[0].rows) == report["learned_steps"]
    assert (report["policy_lag"], run.return_mean, 3 * run.episodes) == (0, 3, run.steps)


def test_actors_fill_a_learners_replay(cluster):
    agent = pl.DQN(hidden=(16,), warmup=100, gamma=0.5, n_step=1, updates_per_step=1.0)
    settings = {"actor_exploration": [1.0, 0.5], "scale_rewards": False}
    run = train(toys.Count, algo=agent, actors=2, steps=3000, settings=settings)
    assert run.updates == pytest.approx(run.steps - 100, abs=64)
    values = [run.policy.value([count]) for count in range(3)]
    assert values == pytest.approx([1.75, 1.5, 1], abs=0.05)


@pytest.mark.thorough
def test_a3c_learns_with_bounded_staleness_and_resumes(cluster):
    options = {"algo": "a3c", "learners": 2, "envs": 8, "settings": {"max_lag": 3}}
    first = train("jax/CartPole-v1", steps=20_000, **options)
    run = train("jax/CartPole-v1", steps=40_000, **options)
    reports = lines_of("run/metrics.jsonl")
    assert 0 < max(report["staleness_max"] for report in reports) <= 3
    assert run.updates > first.updates
    # The run depends on timing, and its last policy varies more than its peak. Chance gets 22.
    assert max(report["return_mean"] or 0 for report in reports) > 100


def test_an_environment_that_never_worked_fails_the_run_with_its_traceback(cluster):
    with pytest.raises(pl.EnvError, match=r"(?s)toys\.py.*the simulator broke"):
        train(partial(toys.Failing, after=0), actors=1)
