import re
from pathlib import Path
from statistics import fmean, pstdev

import pytest

from paceline.agents.registry import ALGORITHMS
from paceline.cli.options import assignments
from tests.cli.calling import JAX_TOYS, TINY, TOYS, paceline

COUNT = f"train {JAX_TOYS}:Count {TINY} --workers 0 --json"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trained") / "run"


@pytest.fixture(scope="module")
def trained(folder):
    options = "--steps 0.2k --seed 3 --max-episode-steps 5 --env-arg g=.5"
    return paceline(f"train jax/Pendulum-v1 {TINY} {options} --out {folder} --json")


def test_json_ends_with_the_summary(trained, folder):
    *reports, summary = trained.lines
    assert trained.status == 0
    assert list(summary) == [
        *("run", "steps", "episodes", "updates", "seconds"),
        *("compile_seconds", "steps_per_second", "return_mean"),
    ]
    assert (summary["run"], summary["steps"], summary["episodes"]) == (str(folder), 200, 40)
    assert reports[-1]["steps"] == 200


def test_progress_is_plain_lines_off_a_terminal(trained, folder):
    assert "preset: none" in trained.err
    assert f"Run folder: {folder}\n" in trained.err
    assert re.search(r"^200/200 steps  [\d,]+/s  0:00:00 left  return -\d", trained.err, re.M)
    assert "\x1b" not in trained.err


def test_the_config_of_a_run_repeats_it_in_a_new_folder(trained, folder):
    assert paceline(f"train --config {folder}/config.toml --quiet") == (0, "", "")
    (again,) = Path("runs").glob("jax-Pendulum-v1-a2c-*")
    for name in ("config.toml", "episodes.jsonl", "policy.safetensors"):
        assert (again / name).read_bytes() == (folder / name).read_bytes()


def test_eval_rebuilds_the_environment(trained, folder):
    result = paceline(f"eval {folder} --episodes 3 --json")
    (scores,) = result.lines
    returns = scores["returns"]
    assert scores == {"mean": fmean(returns), "std": pstdev(returns), "returns": returns}
    assert (result.status, len(set(returns))) == (0, 3)
    options = "--episodes 3 --seed 0 --max-episode-steps 5 --env-arg g=0.5"
    in_words = paceline(f"eval {folder} jax/Pendulum-v1 {options}").out
    assert in_words.startswith(f"Mean return {scores['mean']:.6g},")


def test_a_taken_folder_is_refused_and_left_alone(trained, folder):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = paceline(f"train CartPole-v1 --out {folder}")
    assert (result.status, "already holds a run" in result.err) == (2, True)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ("--steps 13", 18),  # an update comes every 6 steps, with 2 episodes
        ("--episodes 4", 12),
        ("--stop-at 3", 60),
        ("--stop-at 3.5 --steps 90", 90),
    ],
)
def test_a_run_stops_at_the_first_update_that_meets_a_condition(options, steps):
    result = paceline(f"{COUNT} {options}")
    assert (result.status, result.lines[-1]["steps"]) == (0, steps)


def test_running_out_of_time_has_its_own_status_and_keeps_the_policy():
    assert paceline(f"{COUNT} --steps 1e15 --time-limit 0.1s --out run").status == 3
    assert "name it again" in paceline("eval run").err
    assert paceline(f"eval run {TOYS}:Count --workers 0 --json").lines[0]["returns"] == [3] * 20


def test_what_an_environment_prints_stays_out_of_the_json():
    Path("noisy.py").write_text(
        "import os\nfrom tests.envs.toys import MaskInInfo\n"
        "def make(): print('from Python'); os.write(1, b'from C'); return MaskInInfo()"
    )
    result = paceline(f"train noisy.py:make {TINY} --workers 0 --steps 6 --json")
    assert result.lines[-1]["return_mean"] == 3
    for text in ("from Python", "from C", 'Masking actions by info["action_mask"]'):
        assert text in result.err


def test_an_error_in_the_environment_fails_the_run_with_its_traceback():
    result = paceline(f"train {TOYS}:Failing {TINY} --env-arg after=0")
    assert result.status == 1
    assert re.search(r"(?s)Traceback.*toys\.py.*the simulator broke", result.err)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train", "Name an environment"),
        ("train Cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("train CartPole-v1 --algo pop", "Did you mean 'ppo'"),
        ("train CartPole-v1 --set gama=0.9", "Did you mean 'gamma'"),
        ("train CartPole-v1 --set gamma=2", "gamma cannot be 2"),
        ("train CartPole-v1 --set gamma", "KEY=VALUE"),
        ("train CartPole-v1 --set gamma={1,2}", "gamma cannot be"),
        ("train CartPole-v1 --preset Cartpole", "Did you mean 'CartPole-v1'"),
        ("train CartPole-v1 --steps lots", "steps cannot be"),
        ("train CartPole-v1 --steps 0", "steps cannot be"),
        ("train CartPole-v1 --seed -1", "seed cannot be"),
        ("train CartPole-v1 --stop-at nan", "stop_at cannot be"),
        ("train CartPole-v1 --time-limit soon", "such as 90s"),
        ("train CartPole-v1 --config absent.toml", "Cannot read absent.toml"),
        ("train CartPole-v1 --algo sac --workers 0", "needs a Box action space"),
        ("train Pendulum-v1 --algo dqn --workers 0", "needs a Discrete action space"),
        ("train HalfCheetah-v3", "HalfCheetah-v5"),
        (f"train {TOYS}:Wordy", "Text, which is not supported"),
        ("eval absent", "no policy at absent"),
        ("list dnq", "Did you mean 'dqn'"),
    ],
)
def test_a_mistake_gets_one_plain_message_and_leaves_nothing(command, message):
    status, out, err = paceline(command)
    assert (status, out) == (2, "")
    assert re.fullmatch(rf"(Training .*\n)?error: .*{re.escape(message)}.*\n", err)
    assert not list(Path().iterdir())


def test_an_unknown_flag_is_bad_usage():
    result = paceline("train CartPole-v1 --step 5")
    assert (result.status, "--steps" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3e-4", 3e-4),
        (".5", 0.5),
        ("false", False),
        ("False", False),
        ("None", None),
        ("[64, 64]", [64, 64]),
        ("(64, 64)", (64, 64)),
        ("64,64", (64, 64)),
        ("{start=1, end=0}", {"start": 1, "end": 0}),
        ('"7"', "7"),
        ("relu", "relu"),
        ("8x8", "8x8"),
        ("maps/a=b.txt", "maps/a=b.txt"),
        ("", ""),
    ],
)
def test_values_are_toml_python_or_words(text, value):
    assert assignments([f"key={text}"], "--set") == {"key": value}


def test_list_shows_every_algorithm():
    out = paceline("list").out
    assert {line.split()[0] for line in out.splitlines()} >= set(ALGORITHMS)
    assert "CartPole-v1" in out


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_list_shows_the_settings_of_an_algorithm(algo):
    result = paceline(f"list {algo}")
    assert result.status == 0
    assert re.search(r"^gamma +[\d.]+ +\w+", result.out, re.M)
