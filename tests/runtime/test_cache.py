import json
import os
import stat
from pathlib import Path

import pytest
from gymnasium.spaces import Box

import paceline as pl
from paceline.runtime import cache
from paceline.runtime.cache import Store
from tests.envs import jax_toys
from tests.envs.driving import experience
from tests.envs.processes import output_of
from tests.policy.untrained import untrained_for

# Prints how many programs were compiled and how many were loaded, and what the run came to.
COUNTING = """
import json, sys
import jax.monitoring
import paceline as pl

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
agent = pl.A2C(hidden=(4,), rollout=4)
run = pl.train("jax/CartPole-v1", agent, seed=sys.argv[1], steps=sys.argv[2], save=False)
value = run.policy.value([0, 0, 0, 0])
loaded = events.count("cache_hits")
compiled = events.count("compile_requests_use_cache") - loaded
print(json.dumps([compiled, loaded, value]))
"""
ONE_PROGRAM = """
import jax
from paceline.runtime import backend

backend.start(1)
print(jax.jit(lambda x: x + 1)(1))
"""


def test_a_second_run_compiles_nothing_and_a_damaged_entry_is_rebuilt(tmp_path):
    home = {"PACELINE_CACHE": "", "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    def run(seed, steps):
        return json.loads(output_of("-c", COUNTING, seed, steps, variables=home))

    programs, loaded, value = run("0", "100")
    entries = sorted(tmp_path.rglob("*.program"), key=lambda entry: entry.stat().st_size)
    assert (len(entries), loaded) == (programs, 0)
    for folder in entries[0].parents[:2]:
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    entries[0].write_bytes(entries[0].read_bytes()[:-20])
    assert run("0", "100") == [1, programs - 1, value]
    assert run("1", "300")[:2] == [0, programs]


@pytest.mark.parametrize("location", ["file/cache", "off"])
def test_programs_run_where_there_can_be_no_cache(location):
    Path("file").touch()  # unlike permissions, this stops root too
    assert output_of("-c", ONE_PROGRAM, variables={"PACELINE_CACHE": location}) == "2\n"
    assert list(Path().iterdir()) == [Path("file")]


def test_a_changed_environment_shape_or_setting_gets_its_own_program():
    class Edited(jax_toys.Count):
        def observe(self, count, key):
            return -super().observe(count, key)

    class Wider(jax_toys.Count):
        observation_space = Box(0, 9, (2,))

    policy = untrained_for(jax_toys.Count)
    for reward in (1.0, 2.0, 1.0):
        assert pl.evaluate(policy, jax_toys.Count(reward=reward), episodes=1).mean == 3 * reward
    for env, expected in ((jax_toys.Count, [1]), (Edited, [-1]), (Wider, [1, 1])):
        assert experience(env, 1).observation[1, 0].tolist() == expected
    relu, tanh = (untrained_for(jax_toys.Count, activation=name) for name in ("relu", "tanh"))
    assert relu.value([1]) != tanh.value([1])
    assert list(Path(os.environ[cache.FOLDER_VARIABLE]).rglob("*.program"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "xla-cpu").mkdir(mode=0o700)
    return tmp_path / "xla-cpu"


def test_the_least_recently_used_entries_make_room(folder):
    store = Store(folder, max_bytes=350)
    for age, key in enumerate("abc"):
        store.put(key, bytes(100))
        os.utime(folder / f"{key}.program", (age, age))
    store.get("a")
    store.put("d", bytes(100))
    assert sorted(entry.stem for entry in folder.iterdir()) == ["a", "c", "d"]


def test_a_full_cache_is_not_listed_for_each_entry(folder, monkeypatch):
    store, listings, glob = Store(folder, max_bytes=100_000), [], Path.glob
    for key in range(200):
        store.put(str(key), bytes(500))
    monkeypatch.setattr(Path, "glob", lambda *given: listings.append(given) or glob(*given))
    for key in range(200, 300):
        store.put(str(key), bytes(500))
    assert 0 < len(listings) < 50
    assert 80_000 < sum(entry.stat().st_size for entry in folder.iterdir()) < 101_000


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-1] + b"!"])
def test_a_damaged_entry_is_a_miss_until_it_is_replaced(folder, spoil):
    store, entry = Store(folder), folder / "key.program"
    store.put("key", b"code")
    entry.write_bytes(spoil(entry.read_bytes()))
    assert store.get("key") is None
    store.put("key", b"code")
    assert store.get("key") == b"code"


def test_a_folder_that_vanishes_only_causes_misses(folder):
    store = Store(folder)
    folder.rmdir()
    store.put("key", b"code")
    assert store.get("key") is None


@pytest.mark.parametrize(
    ("own", "parent", "used"), [(0o700, 0o755, True), (0o770, 0o755, False), (0o700, 0o777, False)]
)
def test_a_folder_that_others_could_write_to_is_not_used(folder, own, parent, used):
    folder.chmod(own)
    folder.parent.chmod(parent)
    assert cache._make_private(folder) == used
