"""`paceline_client.load`, and the policy that it returns."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import paceline_client
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from paceline.exporting.export import export
from tests.export.playing import deployed, perturbed

VECTOR = Box(-1, 1, (2,))
OBSERVATIONS = Dict(place=VECTOR, room=Discrete(3, start=1), light=Box(0, 255, (1,), np.uint8))
ACTIONS = Dict(gear=Discrete(4, start=-1), push=Box(-np.inf, np.inf, (1,)))
SEEN = {"place": [0.5, 0], "room": 1, "light": [0]}
OPEN = [1] * 4


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    policy = perturbed("ppo", OBSERVATIONS, ACTIONS, "info", memory="gru")
    return export(policy, tmp_path_factory.mktemp("export") / "policy.npz").path


@pytest.fixture
def policy(file):
    return paceline_client.load(file)


def test_it_runs_with_numpy_alone(file, policy):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["msgspec", "gymnasium", "jax", "paceline", "onnx"]))
import paceline_client
print(paceline_client.load({str(file)!r}).act({SEEN}, mask={OPEN})[0])
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout.strip() == str(policy.act(SEEN, mask=OPEN)[0]), ran.stderr


def test_actions_have_the_types_of_the_live_policys():
    rest = Tuple([Box(0.1, 0.3, (2, 2), np.float64), Box(0, 9, (), np.int8), Discrete(2)])
    counts = MultiDiscrete([[2, 3]], start=[[5, -5]])
    space = Dict([(10, counts), (9, MultiBinary((2, 2))), (11, rest)])
    live = perturbed("ppo", VECTOR, space)
    found, expected = (each.act([0.5, -0.5])[0] for each in (deployed(live, "npz"), live))
    assert found in space
    for pair in [(found[key], expected[key]) for key in (9, 10)] + [
        *zip(found[11], expected[11], strict=True)
    ]:
        assert type(pair[0]) is type(pair[1])
        np.testing.assert_allclose(*pair, rtol=1e-5, strict=True)


def test_dict_entries_are_matched_by_key(policy):
    backwards = dict(reversed(SEEN.items()))
    assert policy.act(backwards, mask=OPEN)[0] == policy.act(SEEN, mask=OPEN)[0]


def test_a_memory_can_be_used_again(policy):
    fresh, memory = policy.act(SEEN, mask=OPEN)
    later, again = (policy.act(SEEN, memory, mask=OPEN)[0] for _ in range(2))
    assert later == again != fresh


def test_a_mask_is_flat_or_laid_out_like_the_space(policy):
    for lay_out in (list, lambda flags: {"gear": flags}):
        assert [policy.act(SEEN, mask=lay_out(m))[0]["gear"] for m in np.eye(4)] == [-1, 0, 1, 2]


def test_a_mask_is_honoured_though_training_had_none():
    policy = deployed(perturbed("dqn", VECTOR, Discrete(3)), "npz")
    assert [policy.act([0, 0], mask=mask)[0] for mask in np.eye(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({}, {"mask": None}, "Pass it as mask="),
        ({}, {"mask": [1, 1]}, "2 entries.*4 choices"),
        ({}, {"mask": [0] * 4}, "allows no action"),
        ({}, {"memory": np.ones(4)}, "memory is the second value"),
        ({"place": np.zeros((1, 2))}, {}, r"\['place'\] has shape \(1, 2\)"),
        ({"place": None}, {}, r"\['place'\] is missing"),
        ({"place": [0, np.nan]}, {}, "NaN or infinite"),
        ({"room": 0}, {}, r"\['room'\] is outside"),
        ({"room": 4}, {}, r"\['room'\] is outside"),
        ({"light": [256]}, {}, "do not fit uint8"),
    ],
)
def test_a_bad_step_is_refused_by_name(policy, change, given, message):
    with pytest.raises(ValueError, match=message):
        policy.act(SEEN | change, **{"mask": OPEN} | given)


def rewritten(file, arrays=None, **changes):
    with np.load(file) as archive:
        stored = dict(archive)
    text = json.dumps(json.loads(stored["paceline"].tobytes()) | changes).encode()
    np.savez("other.npz", **stored | {"paceline": np.frombuffer(text, np.uint8)} | (arrays or {}))
    return "other.npz"


def test_a_newer_format_is_refused(file):
    paceline_client.load(rewritten(file, format=1))
    with pytest.raises(ValueError, match=r"format 2.*Upgrade paceline-client"):
        paceline_client.load(rewritten(file, format=2))


def test_a_foreign_or_damaged_file_is_refused(file):
    content = file.read_bytes()
    np.savez("arrays.npz", weights=np.zeros(3))
    Path("text.npz").write_text("weights")
    Path("cut.npz").write_bytes(content[:-200])
    Path("flipped.npz").write_bytes(content.replace(b'"Add"', b'"Sub"', 1))
    for name in ("arrays.npz", "text.npz", "cut.npz", "flipped.npz"):
        with pytest.raises(ValueError, match="is damaged, or is not a policy"):
            paceline_client.load(name)


@pytest.mark.parametrize(
    "change", [{"arrays": {"pickled": np.array([{}])}}, {"nodes": [["load", [], "action", {}]]}]
)
def test_a_file_holds_only_plain_arrays_and_known_operations(file, change):
    with pytest.raises(ValueError, match="is damaged, or is not a policy"):
        paceline_client.load(rewritten(file, **change))
