"""Exported policies give the live policy's actions over whole episodes."""

from typing import get_args

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

from paceline.agents.registry import ALGORITHMS
from paceline.exporting.export import export
from paceline.networks.layers import Activation
from tests.agents.everything import Everything
from tests.export.playing import assert_both_files_act_alike, deployed, onnx_runtime, perturbed

VECTOR, FREE = Box(-1, 1, (3,)), Box(-np.inf, np.inf, (2,))

OPTIONS = {
    "ppo": {"memory": "lstm", "history": 2},
    "a2c": {"memory": "gru", "activation": "relu"},
    "impala": {"history": 3, "activation": "elu"},
    "reinforce": {"activation": "gelu", "normalize": False},
    "trpo": {"activation": "silu"},
    "feudal": {"history": 2},
    "dqn": {"memory": "lstm", "dueling": True, "exploration": "parameter"},
    "ddpg": {"memory": "gru", "exploration": "ou", "activation": "leaky_relu"},
    "td3": {"exploration": "parameter"},  # which brings layer norm
    "sac": {"memory": "lstm", "history": 2, "activation": "tanh"},
}


class Sampled(gym.Env):
    def __init__(self, observation_space, action_space=FREE):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, self.np_random.random() < 0.15, False, {}


def test_the_options_cover_every_activation():
    assert {each.get("activation") for each in OPTIONS.values()} >= set(
        get_args(Activation.__value__)
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_with_images_nested_spaces_and_masks(algorithm):
    kind = ALGORITHMS[algorithm].actions
    env, source = Everything(kind), None if kind == "Box" else "info"
    spaces = env.observation_space, env.action_space
    assert_both_files_act_alike(perturbed(algorithm, *spaces, source, **OPTIONS[algorithm]), env)


def test_history_of_every_narrow_type_and_a_strided_cnn():
    narrow = {name: Box(0, 1, (2,), name) for name in ("bool", "int16", "uint16", "float16")}
    space = Dict(screen=Box(0, 255, (2, 17, 19), np.uint8), one=Box(-1, 1, ()), **narrow)
    space["none"] = Box(-1, 1, (0,))
    action_space = Tuple([Box(0, 9, (2,), np.int8), Box(-1, 1, ()), Box(0, np.inf, (1,))])
    policy = perturbed("ppo", space, action_space, history=2)
    assert_both_files_act_alike(policy, Sampled(space, action_space))


class Perceiver(eqx.Module):
    convolutions: list
    embedding: eqx.nn.Embedding
    attention: eqx.nn.MultiheadAttention
    cell: eqx.nn.GRUCell
    norm: eqx.nn.LayerNorm
    mlp: eqx.nn.MLP

    def __init__(self, space, key):
        self.convolutions = [
            eqx.nn.Conv2d(2, 4, 3, padding=1, key=key),
            eqx.nn.GroupNorm(2, 4),
            eqx.nn.MaxPool2d(2, 2),
            eqx.nn.Conv2d(4, 4, 2, stride=2, padding="SAME", key=key),
            eqx.nn.AvgPool2d(2, 1),
            eqx.nn.AdaptiveAvgPool2d(1),
        ]
        self.embedding = eqx.nn.Embedding(5, 4, key=key)
        self.attention = eqx.nn.MultiheadAttention(2, 4, key=key)
        self.cell = eqx.nn.GRUCell(4, 4, key=key)
        self.norm = eqx.nn.LayerNorm(4)
        self.mlp = eqx.nn.MLP(4, 4, 8, 1, key=key)

    def __call__(self, observation):
        image = observation["image"]
        for layer in self.convolutions:
            image = layer(image)
        words = jax.vmap(self.embedding)(observation["words"])
        words = self.attention(words, words, words, mask=np.tri(3, dtype=bool))
        read, _ = jax.lax.scan(lambda h, x: (self.cell(x, h), None), image.ravel(), words)
        return self.mlp(self.norm(read)) + image.ravel() + words[-1]


def test_an_own_encoder_of_equinox_layers():
    space = Dict(image=Box(0, 255, (2, 10, 10), np.uint8), words=gym.spaces.MultiDiscrete([5] * 3))
    assert_both_files_act_alike(perturbed("ppo", space, FREE, encoder=Perceiver), Sampled(space))


@pytest.mark.parametrize("suffix", ["npz", "onnx"])
def test_an_output_of_zero_is_the_middle_of_the_bounds(suffix):
    policy = perturbed("sac", VECTOR, Box(np.float32([2, -10]), np.float32([4, 0])))
    zeros = jax.tree.map(np.zeros_like, policy.state)
    policy = type(policy)(policy.learner, zeros, policy.clock, policy.origin)
    assert deployed(policy, suffix).act([0.3, 0.2, 0.1])[0].tolist() == [3, -5]


def test_a_mask_in_the_observation_is_used_unasked():
    space = Dict(action_mask=MultiBinary(3), place=VECTOR)
    policy = perturbed("dqn", space, Discrete(3, start=7), "observation")
    for suffix in ("npz", "onnx"):
        act = deployed(policy, suffix).act
        assert [act({"place": [0] * 3, "action_mask": m})[0] for m in np.eye(3)] == [7, 8, 9]


def test_the_onnx_file_has_the_documented_inputs_and_takes_any_batch():
    onnx = pytest.importorskip("onnx")
    space = Dict(screen=Box(0, 255, (6, 6, 1), np.uint8), arm=Tuple([VECTOR, Discrete(2)]))
    policy = perturbed("ppo", space, Dict(gear=Discrete(3), push=FREE), "info", memory="lstm")
    written = export(policy, "policy.onnx")
    assert [(opset.domain, opset.version) for opset in onnx.load("policy.onnx").opset_import] == [
        ("", 18)
    ]
    runtime = onnx_runtime("policy.onnx")
    assert [(x.name, x.type, x.shape) for x in (*runtime.get_inputs(), *runtime.get_outputs())] == [
        ("observation.arm.0", "tensor(float)", ["batch", 3]),
        ("observation.arm.1", "tensor(int32)", ["batch"]),
        ("observation.screen", "tensor(uint8)", ["batch", 6, 6, 1]),
        ("mask", "tensor(bool)", ["batch", 3]),
        ("first", "tensor(bool)", ["batch"]),
        ("memory.0", "tensor(float)", ["batch", 8]),  # the actor's alone
        ("action.gear", "tensor(int32)", ["batch"]),
        ("action.push", "tensor(float)", ["batch", 2]),
        ("next_memory.0", "tensor(float)", ["batch", 8]),
    ]

    random = np.random.default_rng(0)
    feed = {x.name: random.integers(2, size=(7, *x.shape)).astype(x.dtype) for x in written.inputs}
    together = runtime.run(None, feed)
    for row in range(7):
        alone = runtime.run(None, {name: value[row : row + 1] for name, value in feed.items()})
        for one, many in zip(alone, together, strict=True):
            np.testing.assert_allclose(one[0], many[row], atol=1e-5)
