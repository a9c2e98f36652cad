from pathlib import Path

import pytest

import paceline as pl
from paceline.agents import presets
from paceline.runs.resolving import resolve

PRESET = {"steps": 11, "gamma": 0.1, "rollout": 1, "epochs": 1, "stop_at": 5, "env_args": {"a": 1}}


@pytest.fixture(autouse=True)
def known_presets(monkeypatch):
    monkeypatch.setattr(presets, "of", lambda _: {"CartPole-v1": PRESET, "paper": {"gamma": 0.7}})


def settle(text=None, changes=None, **flags):
    if text is not None:
        Path("run.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return resolve(flags, changes or {}, None if text is None else "run.toml")


def test_flags_beat_the_file_which_beats_the_preset_which_beats_the_defaults():
    text = "steps = 22\ngamma = 0.2\nrollout = 2\nseed = 4\nenv_args = {b = 2, c = 2}"
    config = settle(text, {"gamma": 0.3}, env="CartPole-v1", steps="3k", seed=0, env_args={"c": 3})
    assert (config.run.steps, config.run.seed) == (3000, 0)
    assert config.agent == pl.PPO(gamma=0.3, rollout=2, epochs=1)
    assert config.run.env_args == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize(
    ("flags", "preset", "gamma"),
    [
        ({"env": "jax/CartPole-v1"}, "CartPole-v1", 0.1),
        ({"env": "CartPole-v1", "preset": "none"}, None, pl.PPO.gamma),
        ({"env": "CartPole-v1", "preset": "paper"}, "paper", 0.7),
        ({"env": "CartPole-v1", "algo": pl.PPO(gamma=0.5)}, None, 0.5),
        ({"env": "Acrobot-v1"}, None, pl.PPO.gamma),
    ],
)
def test_which_preset_applies(flags, preset, gamma):
    config = settle(**flags)
    assert (config.preset, config.agent.gamma) == (preset, gamma)


@pytest.mark.parametrize("preset", [None, "none"])
@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
def test_a_written_config_gives_the_same_settings(monkeypatch, algo, preset):
    monkeypatch.delitem(PRESET, "epochs")
    changes = {"learning_rate": {"start": 1e-3, "end": 0, "steps": 5}, "hidden": [3, 2]}
    flags = {"time_limit": "1h", "workers": 0, "env_args": {"é": [1, "x"]}}
    first = settle(None, changes, env="CartPole-v1", algo=algo, preset=preset, **flags)
    again = settle(first.as_toml())
    assert (again.agent, again.run, again.source.name) == (first.agent, first.run, "CartPole-v1")


def test_arguments_that_toml_cannot_hold_are_left_out_with_a_note():
    text = settle(env="Acrobot-v1", env_args={"hook": print}).as_toml()
    assert "# env_args are left out" in text
    assert settle(text).run.env_args is None


def test_physics_is_overlaid_factor_by_factor():
    config = settle("physics = {friction = 0.5}", env="Acrobot-v1", physics={"gravity": 2})
    assert config.run.physics == {"friction": 0.5, "gravity": 2}


def test_a_subclass_takes_its_family_s_presets_by_name_only(monkeypatch):
    class Mine(pl.PPO): ...

    monkeypatch.setattr(presets, "of", {"ppo": {"CartPole-v1": {"gamma": 0.1}}, "": {}}.get)
    assert Mine.preset("CartPole-v1").gamma == 0.1
    assert settle(env="CartPole-v1", algo=Mine, preset="CartPole-v1").agent.gamma == 0.1
    assert settle(env="CartPole-v1", algo=Mine).agent.gamma == pl.PPO.gamma


def test_a_file_saved_on_windows_is_read():
    config = settle('\ufeffenv = "Acrobot-v1"\r\n# café\r\nsteps = "1.5k"\r\n')
    assert (config.source.name, config.run.steps) == ("Acrobot-v1", 1500)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Name an environment"),
        ("gamma: 0.9", "not valid TOML.*line 1"),
        ("seed = 1\r\ngamma =\xa00.9\r\n", r"The line is 'gamma =\\xa00.9'"),
        ("gamma = 0.9".encode("utf-16"), "UTF-8"),
        ("format = 2", "format 2"),
        ('env = "own.py:Env"', "never imports.*ENV"),
        ('env = "own:Env-v0"', "never imports.*ENV"),
        ('algo = "own.py:Algo"', "never imports.*--algo"),
        ('encoder = "own.py:Net"', "never imports.*--encoder"),
        ('env = "Acrobot-v1"\nmax-episode-steps = 5', "Did you mean 'max_episode_steps'"),
        ('env = "Acrobot-v1"\nenv_args = 5', "must be a table"),
    ],
)
def test_a_bad_file_is_explained(text, message):
    with pytest.raises(pl.UsageError, match=message):
        settle(text)
