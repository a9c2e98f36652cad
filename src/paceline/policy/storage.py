"""The policy file: named arrays, with a JSON description in the metadata of safetensors.

An array's name is its path in the learner's state. Those paths are therefore part of the format.
"""

import zlib
from typing import Any

import jax
import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from paceline.core.errors import UsageError
from paceline.core.space_json import build_space, describe_space
from paceline.core.types import Clock, MaskSource, PyTree, Spec
from paceline.learner.learner import Learner, LearnerState
from paceline.maths.trees import named
from paceline.storage.location import Location

FORMAT = 1
_METADATA_KEY = "paceline"


class Origin(msgspec.Struct, frozen=True):
    """Where a policy came from. Names of code are for messages, and are never imported."""

    algorithm: str
    custom_algorithm: bool
    encoder: str | None
    env: str
    env_is_id: bool
    env_args: dict[str, Any] | None  # None if they were not plain data
    max_episode_steps: int | None
    envs: int
    steps: int
    wrappers: tuple[str, ...] = ()  # which a deployment must reproduce
    physics: dict[str, float] | None = None
    crash_reward: float | None = None
    # By which it was judged the best.
    score: float | None = None
    training_return: float | None = None


class Description(msgspec.Struct, frozen=True):
    origin: Origin
    settings: dict[str, Any]
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    mask_source: MaskSource | None
    episode_limit: int | None
    progress: float

    def spec(self) -> Spec:
        observations, actions = build_space(self.observation_space), build_space(self.action_space)
        return Spec(observations, actions, self.mask_source, self.episode_limit)


class Versioned(msgspec.Struct):
    format: int


class _Envelope(Versioned):
    checksum: int  # of the description's text and the arrays
    description: msgspec.Raw


def describe(learner: Learner, clock: Clock, origin: Origin) -> Description:
    spec = learner.spec
    return Description(
        origin,
        learner.agent.as_data(),
        describe_space(spec.observation_space),
        describe_space(spec.action_space),
        spec.mask_source,
        spec.episode_limit,
        float(clock.progress),
    )


def write(
    location: Location, learner: Learner, state: LearnerState, clock: Clock, origin: Origin
) -> None:
    location.write(encode(learner, state, clock, origin))


def encode(learner: Learner, state: LearnerState, clock: Clock, origin: Origin) -> bytes:
    arrays = {name: np.array(leaf, order="C") for name, leaf in named(state).items()}
    text = msgspec.json.encode(describe(learner, clock, origin))
    envelope = _Envelope(FORMAT, _checksum(text, arrays), msgspec.Raw(text))
    metadata = {_METADATA_KEY: msgspec.json.encode(envelope).decode()}
    return safetensors.numpy.save(arrays, metadata)


def read(location: Location) -> tuple[Description, dict[str, np.ndarray]]:
    try:
        with location.on_disk() as path, safetensors.safe_open(path, "numpy") as file:
            if (text := (file.metadata() or {}).get(_METADATA_KEY)) is None:
                raise UsageError(f"{location} is not a Paceline policy.")
            refuse_newer(location, msgspec.json.decode(text, type=Versioned).format, FORMAT)
            envelope = msgspec.json.decode(text, type=_Envelope)
            description = msgspec.json.decode(envelope.description, type=Description)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise UsageError(f"{location} is damaged, or is not a policy: {error}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {location}: {error}") from None
    if _checksum(bytes(envelope.description), arrays) != envelope.checksum:
        raise UsageError(f"{location} is damaged: it does not match its checksum.")
    return description, arrays


def refuse_newer(location: Location, version: int, newest: int) -> None:
    if version > newest:
        raise UsageError(
            f"{location} is in format {version}, and this release reads up to {newest}. "
            "Upgrade Paceline."
        )


def fill(shapes: PyTree, arrays: dict[str, np.ndarray]) -> PyTree:
    """A tree like `shapes` that holds the stored arrays."""
    expected = {name: leaf.shape for name, leaf in named(shapes).items()}
    for name in sorted(expected.keys() | arrays.keys()):
        stored = arrays[name].shape if name in arrays else None
        if stored != expected.get(name):
            raise UsageError(
                f"The policy does not fit this network: {name} has shape {stored} in the file "
                f"and {expected.get(name)} here. Has the algorithm or the encoder changed?"
            )
    return jax.tree.unflatten(jax.tree.structure(shapes), [arrays[name] for name in expected])


def _checksum(description: bytes, arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(description)
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
