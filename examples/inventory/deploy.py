"""Runs exported policies without Paceline or JAX: `python deploy.py policy.npz policy.onnx`."""

import os
import sys
from typing import Any

import numpy as np
from env import Observation
from trial import report


class OnnxPolicy:
    """Acts as a Paceline policy does. A model's inputs have a batch axis, here of one."""

    def __init__(self, file: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
        import onnxruntime

        self._model = onnxruntime.InferenceSession(file)
        self._blank = {  # empty unless the policy has memory or history
            given.name: np.zeros((1, *given.shape[1:]), np.float32)
            for given in self._model.get_inputs()
            if given.name.startswith("memory")
        }

    def act(self, observation: Observation, memory: Any, mask: np.ndarray) -> tuple[int, Any]:
        inputs = {
            "observation.stock": observation["stock"][None],
            "observation.on_order": observation["on_order"][None],
            "observation.weekday": np.array([observation["weekday"]], np.int32),
            "mask": mask[None],
        }
        if self._blank:
            inputs |= (memory or self._blank) | {"first": np.array([memory is None])}
        action, *kept = self._model.run(["action", *(f"next_{x}" for x in self._blank)], inputs)
        return int(action[0]), dict(zip(self._blank, kept, strict=True))


def load(file: str) -> Any:
    """Each format needs only its own package."""
    if file.endswith(".onnx"):
        return OnnxPolicy(file)
    import paceline_client

    return paceline_client.load(file)


if __name__ == "__main__":
    for file in sys.argv[1:]:
        report(file, load(file))
