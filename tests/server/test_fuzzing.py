"""Whatever arrives, a decoder either refuses it or passes on only rows that fit."""

import asyncio
import json
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paceline.server import declared, limits, relaax_codec
from paceline.server.framing import LENGTH_PREFIXED, NETSTRINGS
from paceline.server.hub import Hub
from paceline.server.limits import Refused
from paceline.server.native import Native
from paceline.server.relaax import RelaaxBinary, RelaaxJson
from paceline.server.relaax_agent import configured_spec
from paceline.streams.stream import Stream
from tests.server.relaax_vectors import REQUESTS
from tests.server.running import BOX, TWO, Echo, hello, steps

many = settings(max_examples=300)
WORDS = [
    "box",
    "discrete",
    "multi_discrete",
    "multi_binary",
    "dict",
    "tuple",
    "shape",
    "dtype",
    "low",
    "high",
    "n",
    "nvec",
    "start",
]
WORDS += ["inf", "uint8", "int64", "bool", "init", "update", "reset", "update_metrics", "(1, 2)"]
words = st.sampled_from(WORDS) | st.text(max_size=3)
scalars = (
    st.none() | st.booleans() | st.integers(-3, 3) | st.integers(-(2**63), 2**63) | st.floats()
)
values = st.recursive(
    scalars | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


class Host:
    hub = None

    def check_token(self, token):
        pass

    def note(self, metrics):
        pass

    def log(self, message):
        pass

    def admit(self, spec):
        self.hub = self.hub or Hub(Stream(spec, Echo(spec), lambda: None), only_plays=False)
        return self.hub


def converse(begin, payloads):
    """Any exception but a refusal fails the test."""
    host = Host()

    async def run():
        conversation = begin(host)
        with suppress(Refused):
            for payload in payloads:
                replies = []
                conversation.receive(payload, replies.append)
                for _ in range(3):
                    await asyncio.sleep(0)
                assert len(replies) == 1, host.hub.failure
        conversation.close()

    asyncio.run(run())
    if host.hub:
        assert host.hub.stream.open_lanes == 0
        for leaves, reward, *_ in host.hub.stream.actor.rows:
            numbers = np.concatenate([np.ravel(leaf) for leaf in [*leaves, reward]])
            assert (abs(numbers) <= limits.MAGNITUDE).all()


@st.composite
def damaged(draw, payload):
    start = draw(st.integers(0, len(payload)))
    return (
        payload[:start] + draw(st.binary(max_size=4)) + payload[start + draw(st.integers(0, 4)) :]
    )


def altered(message, keys):
    return st.dictionaries(st.sampled_from(keys), values, max_size=2).map(message.__or__)


@many
@given(st.sampled_from([LENGTH_PREFIXED, NETSTRINGS]), st.binary(max_size=12) | damaged(b"3:abc,"))
def test_framing_takes_a_bounded_message_or_waits_or_refuses(framing, data):
    buffer = bytearray(data)
    with suppress(Refused):
        payload = framing.take(buffer, 5)
        assert buffer == data if payload is None else len(payload) <= 5 and payload in data


@many
@given(
    st.sampled_from([LENGTH_PREFIXED, NETSTRINGS]),
    st.lists(st.binary(max_size=20)),
    st.integers(1, 9),
)
def test_framing_survives_any_split(framing, payloads, size):
    data, buffer, found = b"".join(map(framing.wrap, payloads)), bytearray(), []
    for start in range(0, len(data), size):
        buffer += data[start : start + size]
        found += iter(lambda: framing.take(buffer, 20), None)  # noqa: B023
    assert found == payloads


boxes = altered({"shape": [2]}, ["shape", "dtype", "low", "high"]).map(lambda box: {"box": box})
choices = altered({"nvec": [2, 3]}, ["nvec", "start", "shape"]).map(lambda x: {"multi_discrete": x})


@many
@given(values | boxes | choices)
def test_a_declared_space_is_refused_or_usable(description):
    with suppress(Refused):
        assert declared.observation_space(description).is_np_flattenable
    converse(
        lambda host: Native(host, msgspec.msgpack), [msgspec.msgpack.encode(hello(description))]
    )


STEP_KEYS = ["agent", "observation", "reward", "first", "terminated", "truncated", "mask"]
SCRIPT = [hello(), steps({"first": True}), steps({"reward": 1.5}, metrics={"a": 1})]


@many
@pytest.mark.parametrize("encoding", [msgspec.msgpack, msgspec.json], ids=["msgpack", "json"])
@given(data=st.data())
def test_native_messages(encoding, data):
    payloads = [encoding.encode(message) for message in SCRIPT]
    at = data.draw(st.integers(0, 2))
    rows = st.lists(altered({"reward": 1}, STEP_KEYS), max_size=2).map(lambda rows: steps(*rows))
    messages = altered(SCRIPT[at], list(SCRIPT[at])) | rows
    payloads[at] = data.draw(damaged(payloads[at]) | messages.map(encoding.encode))
    converse(lambda host: Native(host, encoding), payloads)


@many
@given(st.lists(st.sampled_from(list(REQUESTS.values())).flatmap(damaged), max_size=3))
def test_relaax_binary_messages(payloads):
    start = [REQUESTS["init"], REQUESTS["first_update"]]
    converse(lambda host: RelaaxBinary(host, configured_spec(BOX, TWO)), start + payloads)
    for payload in payloads:
        with suppress(Refused):
            assert isinstance(relaax_codec.decode(payload), dict)


UPDATE = {"sid": 0, "command": "update", "reward": 1, "state": [0, 1], "terminal": False}


@many
@given(st.lists(altered(UPDATE, [*UPDATE, "data", "truncated", "exploit"]), max_size=3))
def test_relaax_json_messages(requests):
    payloads = [json.dumps(request) for request in [{"sid": 0, "command": "init"}, *requests]]
    converse(lambda host: RelaaxJson(host, configured_spec(BOX, TWO)), payloads)
