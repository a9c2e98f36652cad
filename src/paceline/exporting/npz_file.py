"""The graph as JSON among NumPy's arrays, and that file under `paceline_client`."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import paceline_client

from paceline.core import actions
from paceline.core.types import Spec
from paceline.exporting.checking import play_in_turn
from paceline.exporting.graph import Graph
from paceline.exporting.trials import Trial


def takes_mask(spec: Spec) -> bool:
    """Like the live policy, it honours a mask even if it was trained without one."""
    return bool(actions.choice_counts(spec.action_space))


def encode(graph: Graph, description: dict[str, Any]) -> bytes:
    program = {
        "inputs": [[tensor.name, tensor.shape, tensor.dtype.name] for tensor in graph.inputs],
        "outputs": [tensor.name for tensor in graph.outputs],
        "nodes": graph.nodes,
    }
    text = json.dumps(description | program).encode()
    arrays: dict[str, Any] = {"paceline": np.frombuffer(text, np.uint8), **graph.constants}
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def play(path: Path, graph: Graph, spec: Spec, episodes: list[list[Trial]]) -> list[list[Any]]:
    return play_in_turn(paceline_client.load(path), episodes)
