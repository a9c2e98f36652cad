"""Running a policy that `paceline export RUN FILE.npz` wrote, with NumPy alone.

The file holds arrays and a list of named operations. Nothing in it is run as code.
"""

import json
import os
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paceline_client import members
from paceline_client.operations import OPERATIONS
from paceline_client.spaces import flat_mask

FORMAT = 1


class Memory(NamedTuple):
    """What a policy carries from one step of an episode to the next."""

    arrays: dict[str, np.ndarray]


class Policy:
    """Normalising, frame history and the rescaling of actions all happen inside."""

    def __init__(self, description: dict[str, Any], constants: dict[str, np.ndarray]) -> None:
        self.wrappers: tuple[str, ...] = tuple(description["wrappers"])
        self._title = "{algorithm} policy for {env} after {steps:,} steps".format_map(description)
        self._action_space = members.read_space(description["action_space"])
        self._counts = [n for leaf in members.leaves(self._action_space) for n in leaf.counts]
        self._mask_source = description["mask_source"]
        observed = members.leaves(members.read_space(description["observation_space"]))
        self._observed = list(zip(observed, description["inputs"], strict=False))
        self._blank = {
            name: np.zeros((1, *shape), dtype)
            for name, shape, dtype in description["inputs"]
            if name.startswith("memory")
        }
        self._outputs, self._constants = description["outputs"], constants
        self._nodes = [
            (partial(OPERATIONS[operation], **attributes), inputs, output)
            for operation, inputs, output, attributes in description["nodes"]
        ]

    def __repr__(self) -> str:
        return f"<exported {self._title}>"

    def act(
        self, observation: Any, memory: Memory | None = None, *, mask: Any = None
    ) -> tuple[Any, Memory]:
        """The greedy action, and the memory for the next step. An episode starts without one."""
        if not isinstance(memory, Memory | None):
            raise ValueError(
                f"memory is the second value that act returns, not {type(memory).__name__}. "
                "A mask is passed as mask=."
            )
        values = self._constants | (self._blank if memory is None else memory.arrays)
        values["first"] = np.array([memory is None])
        # As in JAX, an overflow is no error: a sigmoid rests on one, or a `where` discards it.
        with np.errstate(all="ignore"):
            for leaf, (name, shape, dtype) in self._observed:
                values[name] = members.observation_leaf(observation, leaf, shape, dtype)[None]
            values["mask"] = self._flags(observation, mask)[None]
            for operation, inputs, output in self._nodes:
                values[output] = operation(*[values[name] for name in inputs])
        action = members.assemble(self._action_space, (values[name][0] for name in self._outputs))
        return action, Memory({name: values[f"next_{name}"] for name in self._blank})

    def _flags(self, observation: Any, mask: Any) -> np.ndarray:
        if mask is None and self._mask_source == "observation":
            mask = observation["action_mask"]
        if mask is None and self._mask_source:
            raise ValueError(
                "This policy was trained with an action mask, and has learned nothing about "
                "forbidden actions. Pass it as mask=."
            )
        choices = sum(self._counts)
        if mask is None:
            return np.ones(choices, bool)
        flags = np.array(flat_mask(self._action_space, mask), bool)
        if flags.size != choices:
            raise ValueError(
                f"The action mask has {flags.size} entries, but there are {choices} choices."
            )
        if not all(group.any() for group in np.split(flags, np.cumsum(self._counts))[:-1]):
            raise ValueError("The action mask allows no action.")
        return flags


def load(file: str | os.PathLike[str]) -> Policy:
    """Open a file that `paceline export RUN FILE.npz` wrote."""
    path = Path(file).expanduser()
    with path.open("rb") as opened:
        try:
            # Not `np.load`, which answers a foreign file with advice on how to unpickle it.
            with np.lib.npyio.NpzFile(opened, allow_pickle=False) as archive:
                description = json.loads(archive["paceline"].tobytes())
                if (version := description["format"]) <= FORMAT:
                    return Policy(description, dict(archive))
        except (zipfile.BadZipFile, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged, or is not a policy from `paceline export RUN FILE.npz`."
            ) from error
    raise ValueError(
        f"{path} is in format {version}, and this release reads up to {FORMAT}. "
        "Upgrade paceline-client."
    )
