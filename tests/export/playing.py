"""Untrained policies of any algorithm, and their exported files used as the manual says."""

import jax
import numpy as np
import paceline_client
import pytest

import paceline as pl
from paceline.agents.registry import agent_class
from paceline.core import actions, spaces
from paceline.core.types import Clock, Spec
from paceline.exporting.export import export
from paceline.learner.learner import Learner
from paceline.learner.threads import start_backend
from paceline.maths.random import make_key
from paceline.policy.storage import Origin
from tests.policy.untrained import _ORIGIN


def perturbed(algorithm, observation_space, action_space, mask_source=None, **settings):
    """Weights and statistics are random, so that leaving out any of them shows."""
    cls = agent_class(algorithm) if isinstance(algorithm, str) else algorithm
    settings = {"hidden": (8,), "memory_size": 4, "horizon": 3, "normalize": True} | settings
    agent = cls(**{key: settings[key] for key in settings if key in cls.names()})
    learner = Learner(agent, Spec(observation_space, action_space, mask_source, 50))
    start_backend(agent, learner.spec)
    random = np.random.default_rng(0)

    def draw(path, leaf):
        if leaf.dtype.kind != "f":
            return np.ones(leaf.shape, leaf.dtype)
        if "variance" in jax.tree_util.keystr(path):
            return random.uniform(0.5, 2, leaf.shape).astype(leaf.dtype)
        spread = 1.5 / np.sqrt(np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.1
        return random.normal(0, spread, leaf.shape).astype(leaf.dtype)

    shapes = jax.eval_shape(lambda: learner.init(make_key([0, 0])).for_acting())
    clock = Clock(np.float32(0), np.float32(0))
    return pl.Policy(learner, jax.tree.map_with_path(draw, shapes), clock, Origin(**_ORIGIN))


def onnx_runtime(path):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options)


class OnnxPolicy:
    """Keeps the memory from one episode to the next, so only `first` can clear it."""

    def __init__(self, written, policy):
        self.runtime, self.policy = onnx_runtime(written.path), policy
        self.feed = {x.name: np.zeros((1, *x.shape), x.dtype) for x in written.inputs}

    def act(self, observation, memory=None, *, mask=None):
        def name(*keys):
            return ".".join(map(str, keys))

        feed, action_space = self.feed, self.policy.action_space
        for path, _ in spaces.leaves(self.policy.observation_space):
            feed[name("observation", *path)][0] = spaces.pick(observation, path)
        if mask is not None:
            feed["mask"][0] = actions.flatten_mask(action_space, mask)
        if "first" in feed:
            feed["first"][0] = memory is None
        names = [output.name for output in self.runtime.get_outputs()]
        out = dict(zip(names, self.runtime.run(None, feed), strict=True))
        feed.update({key: out[f"next_{key}"] for key in feed if key.startswith("memory")})
        return spaces.map_space(lambda path, _: out[name("action", *path)][0], action_space), True


def deployed(policy, suffix):
    if suffix == "npz":
        return paceline_client.load(export(policy, "policy.npz").path)
    pytest.importorskip("onnx")
    return OnnxPolicy(export(policy, "policy.onnx"), policy)


def play(policy, env, steps=40):
    """All actions of whole episodes, as rows of numbers."""
    rows, ended = [], False
    observation, info = env.reset(seed=1)
    memory = None
    while len(rows) < steps or not ended:
        action, memory = policy.act(observation, memory, mask=info.get("action_mask"))
        rows.append(np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(action)]))
        observation, _, terminated, truncated, info = env.step(action)
        if ended := terminated or truncated:
            (observation, info), memory = env.reset(), None
    return np.array(rows, float)


def assert_both_files_act_alike(policy, env):
    expected = play(policy, env)
    assert len(np.unique(expected, axis=0)) > 1, "a constant action would prove nothing"
    for suffix in ("npz", "onnx"):
        found = play(deployed(policy, suffix), env)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=suffix)
