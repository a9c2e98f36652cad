"""`paceline.export`."""

import importlib
import re
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from paceline.core.errors import UsageError, missing_extra
from paceline.core.space_json import describe_space
from paceline.exporting.checking import compare
from paceline.exporting.graph import Tensor
from paceline.exporting.tracing import policy_graph
from paceline.policy.loading import load
from paceline.policy.policy import Policy
from paceline.runs.outcome import Run
from paceline.storage.location import Location

FORMAT = 1  # of the names, the description and the operations that a reader must know


@dataclass(frozen=True)
class Export:
    """A file that was written and checked."""

    path: Path
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    wrappers: tuple[str, ...]  # which a deployment must reproduce
    steps_checked: int


def export(policy: Policy | Run | str | Path, file: str | Path) -> Export:
    """Write the greedy policy as FILE.onnx, or as FILE.npz for `paceline_client.load`.

    The file is kept only if it gives the live policy's actions.
    """
    path = Path(file).expanduser()
    kind = _file_kind(path)
    if not isinstance(policy, Policy):
        policy = policy.policy if isinstance(policy, Run) else load(policy)
    spec, wrappers = policy.learner.spec, policy.origin.wrappers
    graph = policy_graph(policy, kind.takes_mask(spec))
    content = kind.encode(graph, _describe(policy, wrappers))

    with TemporaryDirectory(prefix="paceline-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        steps = compare(policy, partial(kind.play, draft, graph, spec))
    Location.of(path).write(content, UsageError)

    if wrappers:
        warnings.warn(
            f"The policy was trained behind {', '.join(wrappers)}, which {path.name} does not "
            "hold. The deployment must treat observations and actions in the same way.",
            stacklevel=2,
        )
    return Export(path, tuple(graph.inputs), tuple(graph.outputs), wrappers, steps)


def _file_kind(path: Path) -> ModuleType:
    """The module that writes and plays such a file. Each needs a package that is optional."""
    if re.match(r"\w\w+:/", path.as_posix()):  # a Path would make a folder named `s3:` of it
        raise UsageError("An export is written to a disk, not to a URL. Copy it there afterwards.")
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".npz"):
        raise UsageError(f"The file's name must end in .onnx or .npz, which {path} does not.")
    try:
        return importlib.import_module(f"paceline.exporting.{suffix[1:]}_file")
    except ModuleNotFoundError:
        if suffix == ".onnx":
            raise missing_extra("Exporting to ONNX", "onnx") from None
        raise UsageError(
            "Exporting to .npz needs paceline-client, which runs the file. "
            "In a clone of Paceline, run: pip install ./clients/python"
        ) from None


def _describe(policy: Policy, wrappers: tuple[str, ...]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "algorithm": policy.origin.algorithm,
        "env": policy.origin.env,
        "steps": policy.origin.steps,
        "wrappers": wrappers,
        "observation_space": describe_space(policy.observation_space),
        "action_space": describe_space(policy.action_space),
        "mask_source": policy.learner.spec.mask_source,
    }
