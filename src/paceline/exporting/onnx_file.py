"""The graph as an ONNX model, and that model under onnxruntime."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import paceline
from paceline.core import spaces
from paceline.core.types import Spec
from paceline.exporting.graph import OPSET, Graph, Node, Tensor
from paceline.exporting.signature import FIRST, MASK, MEMORY, NEXT, leaf_names
from paceline.exporting.trials import Trial

# From its import on, onnxruntime otherwise reports to Microsoft, with an id for this machine.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime  # type: ignore[import-untyped]


def takes_mask(spec: Spec) -> bool:
    """Every input is required, so there is none that a deployment has no use for."""
    return spec.mask_source not in (None, "observation")


def encode(graph: Graph, description: dict[str, Any]) -> bytes:
    body = helper.make_graph(
        [_node(node) for node in graph.nodes],
        "policy",
        [_declared(tensor) for tensor in graph.inputs],
        [_declared(tensor) for tensor in graph.outputs],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    # The oldest file version that holds this opset, which the most runtimes open.
    model = helper.make_model_gen_version(
        body,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="paceline",
        producer_version=paceline.__version__,
    )
    helper.set_model_props(model, {"paceline": json.dumps(description)})
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def play(path: Path, graph: Graph, spec: Spec, episodes: list[list[Trial]]) -> list[list[Any]]:
    """All episodes as one batch."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its pool would take no notice of the process's affinity
    runtime = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {x.name: np.zeros((len(episodes), *x.shape), x.dtype) for x in graph.inputs}
    observed = leaf_names("observation", spec.observation_space)
    acted = leaf_names("action", spec.action_space)
    played: list[list[Any]] = [[] for _ in episodes]
    for step, trials in enumerate(zip(*episodes, strict=True)):
        for name, (keys, _) in zip(observed, spaces.leaves(spec.observation_space), strict=True):
            feed[name] = np.array([spaces.pick(trial.observation, keys) for trial in trials])
        if MASK in feed:
            feed[MASK] = np.array([trial.mask for trial in trials])
        if FIRST in feed:
            feed[FIRST] = np.full(len(trials), step == 0)
        out = dict(zip((x.name for x in graph.outputs), runtime.run(None, feed), strict=True))
        feed |= {name: out[NEXT + name] for name in feed if name.startswith(MEMORY)}
        for row, episode in enumerate(played):
            episode.append(spaces.assemble(spec.action_space, (out[name][row] for name in acted)))
    return played


def _node(node: Node) -> onnx.NodeProto:
    attributes = node.attributes
    if node.operation == "Cast":
        attributes = {"to": helper.np_dtype_to_tensor_dtype(np.dtype(attributes["to"]))}
    return helper.make_node(node.operation, node.inputs, [node.output], **attributes)


def _declared(tensor: Tensor) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, kind, ["batch", *tensor.shape])
