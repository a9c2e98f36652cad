"""Paceline's own protocol, in MessagePack or JSON. `docs/protocol.md` describes it."""

from dataclasses import replace
from types import ModuleType
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from paceline.core import actions, spaces
from paceline.core.errors import UsageError
from paceline.core.settings import Size
from paceline.core.types import Spec
from paceline.envs import masks
from paceline.envs.batch import checked_spec
from paceline.server import declared, limits
from paceline.server.conversation import Conversation, Host, Reply
from paceline.server.hub import Session
from paceline.server.limits import Refused
from paceline.server.schema import Name, Number, Schema, explain

VERSION = 1

_UNREADABLE = (ValueError, RecursionError)  # the decoders' errors, and bad UTF-8


class _Opening(msgspec.Struct):
    """The part of a greeting that no version will change."""

    type: Literal["hello"]
    version: int
    token: str | None = None


class _Hello(_Opening, forbid_unknown_fields=True, kw_only=True):
    observation_space: Any
    action_space: Any
    masks: bool = False
    evaluation: bool = False
    max_episode_steps: Size | None = None


class Native(Conversation):
    def __init__(self, host: Host, encoding: ModuleType) -> None:
        """`encoding` is `msgspec.msgpack` or `msgspec.json`."""
        self._host, self._encoding = host, encoding
        self._encode = encoding.Encoder().encode
        self._session: Session | None = None

    def receive(self, payload: bytes | str, reply: Reply) -> None:
        if self._session is None:
            self._greet(payload)
            reply(self._encode({"type": "welcome", "version": VERSION}))
            return
        try:
            message = self._decode_steps(payload)
        except _UNREADABLE as error:
            raise explain(error) from None
        self._schema.check(message.steps)
        self._session.submit(
            message.steps,
            lambda chosen: reply(self._encode({"type": "actions", "actions": chosen})),
        )
        if message.metrics:
            self._host.note(message.metrics)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def refusal(self, message: str) -> bytes:
        return self._encode({"type": "error", "message": message})

    def farewell(self) -> bytes:
        return self._encode({"type": "done"})

    def _greet(self, payload: bytes | str) -> None:
        opening = self._decode(payload, _Opening)
        self._host.check_token(opening.token)
        if opening.version != VERSION:
            raise Refused(f"version: this server speaks {VERSION}, not {opening.version}.")
        hello = self._decode(payload, _Hello)
        spec = _spec_of(hello)
        self._schema = Schema(spec)
        self._decode_steps = self._encoding.Decoder(_message_type(self._schema)).decode
        self._session = self._host.admit(spec).session(hello.evaluation, hello.max_episode_steps)
        self.is_greeted = True

    def _decode(self, payload: bytes | str, kind: type) -> Any:
        try:
            return self._encoding.decode(payload, type=kind)
        except (*_UNREADABLE, TypeError) as error:  # a map as a key is a TypeError
            raise Refused(f"{explain(error)} The first message must be a hello.") from None


def _spec_of(hello: _Hello) -> Spec:
    observations = declared.observation_space(hello.observation_space)
    try:
        spec = checked_spec(
            observations, declared.action_space(hello.action_space), hello.max_episode_steps
        )
    except UsageError as error:
        raise Refused(str(error)) from None
    if not hello.masks:
        return _with_mask_within(spec)
    if not actions.choice_counts(spec.action_space):
        raise Refused("masks: only discrete actions can be masked.")
    return replace(spec, mask_source="message")


def _with_mask_within(spec: Spec) -> Spec:
    spec = masks.with_mask_source(spec, {}, has_method=False)
    if spec.mask_source:
        leaves = spaces.leaves(spec.observation_space)
        parts = [
            np.zeros(spaces.shape_of(leaf)).ravel() for path, leaf in leaves if path[0] == masks.KEY
        ]
        try:
            actions.flatten_mask(spec.action_space, np.concatenate([[], *parts]))
        except UsageError as error:
            raise Refused(f"observation_space['{masks.KEY}']: {error}") from None
    return spec


def _message_type(schema: Schema) -> type:
    step = schema.step_type
    steps: Any = Annotated[list[step], msgspec.Meta(max_length=limits.LANES)]  # type: ignore[valid-type]
    metrics: Any = Annotated[dict[Name, Number], msgspec.Meta(max_length=limits.METRICS)]
    fields: Any = [("type", Literal["steps"]), ("steps", steps), ("metrics", metrics | None, None)]
    return msgspec.defstruct("Steps", fields, forbid_unknown_fields=True)
