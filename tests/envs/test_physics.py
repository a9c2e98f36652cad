"""Each factor is checked by what it does to a moving body."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import paceline as pl
from paceline.envs import physics, sources
from paceline.envs.journal import JournaledCopies, is_replayable
from paceline.envs.makers import Maker
from tests.envs import jax_toys, toys
from tests.envs.driving import vector
from tests.runs.running import lines_of, train
from tests.runs.test_exact_resume import assert_resumes_exactly

BLOCK = """
<mujoco>
  <worldbody>
    <geom name="floor" type="plane" size="9 9 1" friction="0.6"/>
    <body pos="0 0 0.02">
      <freejoint/><geom name="block" type="box" size="0.2 0.2 0.02" friction="0.3"/>
    </body>
  </worldbody>
  {}
</mujoco>
"""
PAIR = '<contact><pair geom1="floor" geom2="block" friction="0.4 0.4"/></contact>'


@pytest.fixture
def mujoco():
    return pytest.importorskip("mujoco")


def block(mujoco, factors, extra=""):
    env = gym.Env()
    env.model = mujoco.MjModel.from_xml_string(BLOCK.format(extra))
    physics.scale(env, factors)
    return env.model, mujoco.MjData(env.model)


def opened(env, factors):
    return sources.resolve(env).open(sources.Request(1, 0, 0, {}, None, physics=factors))


def test_gravity_scales_the_speed_of_a_fall(mujoco):
    model, data = block(mujoco, {"gravity": 0.5})
    data.qpos[2] = 5
    mujoco.mj_step(model, data, nstep=100)
    assert data.qvel[2] == pytest.approx(-0.5 * 9.81 * data.time)


@pytest.mark.parametrize(("extra", "coefficient"), [("", 0.6), (PAIR, 0.4)])
@pytest.mark.parametrize("factor", [0.25, 1.5])
def test_a_block_slides_as_far_as_coulomb_says(mujoco, extra, coefficient, factor):
    model, data = block(mujoco, {"friction": factor}, extra)
    data.qvel[0] = speed = 2
    mujoco.mj_step(model, data, nstep=2000)
    assert data.qpos[0] == pytest.approx(speed**2 / (2 * coefficient * factor * 9.81), rel=0.05)


def test_density_gives_the_hopper_that_a_denser_model_file_does(mujoco):
    scaled = Maker(gym.spec("Hopper-v5"), factors={"density": 3})()
    text = Path(scaled.unwrapped.fullpath).read_text()
    Path("dense.xml").write_text(text.replace("<geom conaff", '<geom density="3000" conaff', 1))
    dense = gym.make("Hopper-v5", xml_file=str(Path("dense.xml").absolute()))
    ends = []
    for env in (scaled, dense, gym.make("Hopper-v5")):
        env.reset(seed=0)
        ends.append([env.step(np.float32([0.3, -0.3, 0.3]))[0] for _ in range(40)][-1])
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-7)
    assert not np.allclose(ends[0], ends[2], atol=0.1)


@pytest.mark.parametrize(
    ("env", "name"), [("Pusher-v5", "gravity"), ("InvertedPendulum-v5", "friction")]
)
def test_a_factor_with_nothing_to_scale_is_pointed_out(mujoco, env, name):
    with pytest.warns(UserWarning, match=f"Scaling {name} changes nothing"):
        Maker(gym.spec(env), factors={name: 2})()


@pytest.mark.filterwarnings("error")
def test_a_rebuilt_copy_is_scaled_once_and_can_be_replayed(mujoco):
    pool = opened("Hopper-v5", {"gravity": 2, "friction": 2})
    copies: JournaledCopies = pool._local
    first = copies._envs[0]
    assert not copies.reset([0], once=False) | copies.rebuild({0: 1})
    (rebuilt,) = copies._envs
    assert (rebuilt is first, is_replayable(rebuilt)) == (False, True)
    assert rebuilt.unwrapped.model.opt.gravity[2] == -2 * 9.81
    pool.close()


def test_training_feels_the_change_and_resumes_exactly(mujoco, capsys):
    options = {"max_episode_steps": 37, "steps": 300}
    factors = {"gravity": 1.5, "friction": 0.5, "density": 2}
    later = {"workers": 1}
    assert_resumes_exactly(capsys, "HalfCheetah-v5", later, physics=factors, **options)
    train("HalfCheetah-v5", out="plain", workers=0, settings={"eval_episodes": 0}, **options)
    assert lines_of("plain/episodes.jsonl") != lines_of("whole/episodes.jsonl")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPole-v1", "this is CartPoleEnv"),
        ("jax/Pendulum-v1", "this is a JAX environment"),
        (jax_toys.Count, "this is a JAX environment"),
        (lambda: vector(toys.Count), "this is a VectorEnv"),
        (toys.Count(), "exists already"),
    ],
)
def test_an_environment_without_a_model_to_scale_is_refused(env, message):
    with pytest.raises(pl.UsageError, match=message):
        opened(env, {"gravity": 2})


def test_envpool_is_refused():
    pytest.importorskip("envpool")
    with pytest.raises(pl.UsageError, match="this is EnvPool's"):
        opened("envpool/Hopper-v5", {"gravity": 2})


def test_an_unknown_factor_is_refused():
    with pytest.raises(pl.UsageError, match="Did you mean 'friction'"):
        opened("Hopper-v5", {"fricton": 2})
