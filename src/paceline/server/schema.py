"""The type of a step, built from the spaces, so that decoding it is also checking it."""

import itertools
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from msgspec import Meta

from paceline.core import actions, spaces
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.server import limits
from paceline.server.limits import Refused

Number = Annotated[float, Meta(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]  # NaN fails both
Name = Annotated[str, Meta(max_length=limits.NAME_LENGTH)]
_Flag = bool | Annotated[int, Meta(ge=0, le=1)]


class Schema:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        leaves = spaces.leaves(spec.observation_space)
        self._readers = [_reader(spec.observation_space, path, leaf) for path, leaf in leaves]
        counts = actions.choice_counts(spec.action_space)
        self._groups = list(itertools.pairwise(itertools.accumulate(counts, initial=0)))
        self.step_type: Any = msgspec.defstruct(
            "Step",
            [
                ("observation", _type_of(spec.observation_space)),
                ("agent", Name | int, 0),
                ("first", bool, False),
                ("reward", Number | None, None),
                ("terminated", bool, False),
                ("truncated", bool, False),
                ("mask", _list_of(_Flag, sum(counts)) | None, None),
            ],
            forbid_unknown_fields=True,
        )

    def check(self, steps: list[Any]) -> None:
        """What types cannot say. Each observation becomes the list of its leaves."""
        readers, source = self._readers, self._spec.mask_source
        for number, step in enumerate(steps):
            try:
                if source == "observation" and step.mask is None:
                    step.mask = self._mask_within(step.observation)
                step.observation = [read(step.observation) for read in readers]
                if step.first:
                    if step.reward or step.terminated or step.truncated:
                        raise Refused("first: a first step has no reward, and ends nothing")
                elif step.reward is None:
                    raise Refused("reward is missing. Only a step with first = true has none")
                if source or step.mask is not None:
                    self._check_mask(step)
            except Refused as problem:
                raise Refused(f"steps[{number}].{problem}.") from None

    def _mask_within(self, observation: Any) -> list[bool]:
        space = self._spec.observation_space
        parts = zip(spaces.leaves(space), self._readers, strict=True)
        flat = [np.ravel(read(observation)) for (path, _), read in parts if path[0] == masks.KEY]
        return actions.flatten_mask(self._spec.action_space, np.concatenate(flat)).tolist()

    def _check_mask(self, step: Any) -> None:
        """After a truncation the mask still counts: the value of what would follow rests on it."""
        ends = step.terminated
        if self._spec.mask_source is None:
            raise Refused("mask is given, but the greeting did not say masks = true")
        if step.mask is None:
            if not ends:
                raise Refused("mask is missing")
            step.mask = [True] * self._groups[-1][1]
        elif not ends and not all(any(step.mask[start:end]) for start, end in self._groups):
            raise Refused("mask allows no action")


def explain(error: Exception) -> Refused:
    """A decoder's complaint, in the protocol's words."""
    if isinstance(error, RecursionError):
        return Refused("The message is nested too deeply.")
    problem, _, where = str(error).replace("`", "").partition(" - at $")
    problem = re.sub(r"float [<>]= \S+", f"a finite number within {limits.MAGNITUDE:g}", problem)
    return Refused(f"{where.lstrip('.') or 'message'}: {problem[:200]}.")


def _type_of(space: Space) -> Any:
    if isinstance(space, Dict):  # a key need not be an identifier
        names = {f"part{i}": key for i, key in enumerate(space.keys())}
        fields = [(name, _type_of(space[key])) for name, key in names.items()]
        return msgspec.defstruct("Dict", fields, rename=names, forbid_unknown_fields=True)
    if isinstance(space, Tuple):
        return tuple.__class_getitem__(tuple(_type_of(part) for part in space))
    if isinstance(space, Discrete):
        return Annotated[int, Meta(ge=int(space.start), le=int(space.start + space.n - 1))]
    assert isinstance(space, spaces.Leaf)
    entry: Any = _Flag if isinstance(space, MultiBinary) or space.dtype == bool else Number
    if entry is Number and np.dtype(space.dtype).kind in "iu":
        fits, most = np.iinfo(np.dtype(space.dtype).name), int(limits.MAGNITUDE)
        entry = Annotated[int, Meta(ge=max(fits.min, -most), le=min(fits.max, most))]
    for length in reversed(spaces.shape_of(space)):
        entry = _list_of(entry, length)
    return entry | bytes


def _list_of(entry: Any, length: int) -> Any:
    return Annotated[list[entry], Meta(min_length=length, max_length=length)]


def _reader(space: Any, path: spaces.Path, leaf: spaces.Leaf) -> Callable[[Any], Any]:
    """A function from a decoded observation to one leaf's values."""
    hops: list[str | int] = []
    for key in path:
        hops.append(f"part{list(space.keys()).index(key)}" if isinstance(space, Dict) else key)
        space = space[key]
    name = spaces.label("observation", path)
    # The decoder has one range for all of a list's entries, and it is not float16's.
    is_checked = not isinstance(leaf, MultiDiscrete) and leaf.dtype != np.float16

    def read(value: Any) -> Any:
        for hop in hops:
            value = getattr(value, hop) if isinstance(hop, str) else value[hop]
        return value if is_checked and type(value) is not bytes else _as_array(value, leaf, name)

    return read


def _as_array(value: Any, leaf: spaces.Leaf, name: str) -> np.ndarray:
    dtype, shape = np.dtype(leaf.dtype).newbyteorder("<"), spaces.shape_of(leaf)
    if isinstance(value, bytes):
        if len(value) != (expected := int(np.prod(shape)) * dtype.itemsize):
            raise Refused(f"{name} has {len(value)} bytes, but {leaf} takes {expected}")
        value = np.frombuffer(value, dtype).reshape(shape)
    array = np.asarray(value)
    if not isinstance(leaf, Box):
        start, count = spaces.choices(leaf)
        if ((array.ravel() < start) | (array.ravel() >= start + count)).any():
            raise Refused(f"{name} is outside {leaf}")
    elif dtype.kind == "f" or dtype.itemsize > 4:
        most = float(np.finfo(np.float16).max) if dtype.itemsize == 2 else limits.MAGNITUDE
        if not (abs(array.astype(float)) <= most).all():
            raise Refused(f"{name} must hold finite numbers within {most:g}")
    return array
