"""Naming and opening environments."""

import sys
from pathlib import Path

import gymnasium as gym
import pytest

from paceline import UsageError
from paceline.envs.sources import resolve
from tests.envs import jax_toys, toys
from tests.envs.driving import experience, opened, vector


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Cartpol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("Pendulum-v0", {}, "Did you mean 'Pendulum-v1'"),
        ("jax/Cartpole", {}, "Did you mean 'jax/CartPole-v1'"),
        ("absent_package:Task-v0", {}, "no module 'absent_package'"),
        ("absent.py:Task", {}, "no file absent.py"),
        (toys.__file__, {}, "which class or function"),
        (f"{toys.__file__}:Cuont", {}, "Did you mean 'Count'"),
        (7, {}, "Expected an environment, but got int"),
        (lambda: None, {}, "Expected an environment, but got NoneType"),
        (toys.Wordy, {}, r"observation\['mission'\] is Text"),
        (toys.Count, {"lenght": 2}, "no argument 'lenght'"),
        (toys.Closing, {}, "missing 1 required.*--env-arg"),
        ("CartPole-v1", {"colour": 2}, "no argument 'colour'"),
        ("jax/Pendulum-v1", {"colour": 2}, "no argument 'colour'"),
        (toys.Count(), {"length": 2}, "cannot take env_args"),
        (toys.Count(), {"workers": 2}, "need a function"),
        (lambda shared=toys.Count(): shared, {}, "same environment each time"),  # noqa: B008
        (lambda: vector(toys.Count), {"limit": 2}, "TimeLimit"),
    ],
)
def test_a_mistake_is_explained(env, options, message):
    with pytest.raises(UsageError, match=message):
        opened(env, **options)


@pytest.mark.parametrize(
    ("name", "package", "extra"),
    [
        ("ALE/Absent-v5", "ale_py", "atari"),
        ("gymnax/CartPole-v1", "gymnax", "gymnax"),
        ("envpool/CartPole-v1", "envpool", "envpool"),
        ("LunarLander-v3", "Box2D", "box2d"),
        ("HalfCheetah-v5", "mujoco", "mujoco"),
    ],
)
def test_a_missing_package_names_its_extra(monkeypatch, name, package, extra):
    for module in [m for m in sys.modules if m.startswith(f"gymnasium.envs.{extra}")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UsageError, match=rf"pip install .*\[{extra}\]"):
        opened(name)


def test_an_id_without_a_version_is_the_newest():
    assert resolve("CartPole").name == "CartPole-v1"


def test_a_package_registers_its_id_here_and_in_workers(monkeypatch, tmp_path):
    Path("registrar.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('Paying-v0', 'tests.envs.toys:Count', kwargs={'reward': 5})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert not resolve("registrar:Paying-v0").is_id
    assert experience("registrar:Paying-v0", 1, workers=1).reward[1].tolist() == [5, 5]


def test_a_file_may_import_its_neighbours_and_is_read_again_after_an_edit(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my envs").mkdir()
    Path("my envs/neighbour.py").write_text("from tests.envs.toys import Count")
    for pay, workers in ((1, 0), (2, 0), (3, 1)):
        code = f"import neighbour\ndef make(): return neighbour.Count(reward={pay})"
        Path("my envs/task.py").write_text(code)
        assert experience("my envs/task.py:make", 1, workers=workers).reward[1, 0] == pay


@pytest.mark.parametrize("name", ["CartPole-v1", "jax/CartPole-v1"])
@pytest.mark.parametrize("limit", [7, 900])
def test_a_limit_replaces_that_of_an_id(name, limit):
    with opened(name, limit=limit) as batch:
        assert batch.spec.episode_limit == limit


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_vector_environment_keeps_the_limit_that_it_was_made_with(mode):
    env = gym.make_vec("CartPole-v1", 2, mode, max_episode_steps=900)
    with opened(env) as batch:
        assert batch.spec.episode_limit == 900


@pytest.mark.parametrize("batched", [False, True])
def test_an_environment_that_the_user_made_is_left_open(batched):
    env = vector(lambda: toys.Closing("log"), 1) if batched else toys.Closing("log")
    with opened(env) as batch:
        assert batch.count == 1
    assert "closed" not in Path("log").read_text()


def test_a_vector_environment_that_was_made_here_is_closed_when_it_is_refused():
    made = []

    class Wordy(toys.Count):
        def __init__(self):
            super().__init__()
            self.observation_space = gym.spaces.Text(3)

    def make():
        made.append(vector(Wordy))
        return made[-1]

    with pytest.raises(UsageError, match="not supported"):
        opened(make)
    assert {env.closed for env in made} == {True}


def test_the_old_gym_interface_is_explained():
    class Old(toys.Count):
        def reset(self):
            return self.observe()

    with pytest.raises(UsageError, match="needs Gymnasium's interface"):
        opened(Old)


def test_a_jax_environment_with_the_wrong_shape_is_explained():
    env = jax_toys.Draw()
    env.observation_space = gym.spaces.Box(0, 1, (3,))
    with pytest.raises(UsageError, match=r"has shape \(1,\)"):
        experience(env, 1)
