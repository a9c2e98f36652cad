"""What a client may say, and what it is told."""

import base64
import json
import math
from socket import SHUT_WR

import numpy as np
import pytest
from websockets.sync.client import connect

from tests.envs.processes import eventually
from tests.server.running import BOX, TWO, Raw, Stub, greeted, hello, steps

FIRST = {"first": True}


@pytest.fixture
def stub():
    with Stub() as stub:
        yield stub


def test_agents_start_and_end_their_episodes_independently(stub):
    client = greeted(stub)
    assert client.ask(steps({"agent": "a"} | FIRST, {"agent": 7} | FIRST))["actions"] == [1, 1]
    ending = {"agent": "a", "reward": 2, "terminated": True}
    assert client.ask(steps(ending, {"agent": 7, "reward": 3}))["actions"] == [None, 1]
    cut = {"agent": 7, "reward": 4, "truncated": True}
    assert client.ask(steps(cut, {"agent": "a"} | FIRST))["actions"] == [None, 1]
    assert [episode[1:] for episode in stub.stream.finished] == [(2, 1, True), (7, 2, False)]
    assert (stub.stream.steps, stub.stream.open_lanes) == (3, 1)
    assert stub.stream.actor.batches == [2, 2, 2]


def test_json_over_websocket_carries_nested_spaces_bytes_and_masks(stub):
    image = {"box": {"shape": [2, 2], "dtype": "uint8"}}
    observations = {"dict": {"z y": image, "a": {"tuple": [TWO, {"multi_binary": 2}]}}}
    choices = {
        "dict": {"push": {"box": {"shape": [1], "low": 2, "high": 4}}, "gear": {"discrete": 3}}
    }
    observation = {"z y": base64.b64encode(b"\1\2\3\4").decode(), "a": [1, [True, 0]]}
    with connect(stub.url, proxy=None) as socket:
        socket.send(json.dumps(hello(observations, choices, masks=True)))
        assert json.loads(socket.recv())["type"] == "welcome"
        socket.send(json.dumps(steps({"observation": observation, "mask": [1, 1, 0]} | FIRST)))
        assert json.loads(socket.recv())["actions"] == [{"gear": 1, "push": [3.0]}]
    assert stub.rows[0][0] == [1, [1, 0], [[1, 2], [3, 4]]]


def test_a_mask_within_the_observation_is_used_unasked(stub):
    client = greeted(stub, {"dict": {"action_mask": {"multi_binary": 2}}})
    assert client.ask(steps({"observation": {"action_mask": [1, 0]}} | FIRST))["actions"] == [0]


@pytest.mark.parametrize(("run_limit", "own_limit"), [(2, None), (None, 2), (9, 2), (2, 9)])
def test_the_sooner_limit_cuts_an_episode_off(stub, run_limit, own_limit):
    greeted(stub, max_episode_steps=run_limit)
    client = greeted(stub, max_episode_steps=own_limit)
    replies = [client.ask(steps(row))["actions"] for row in (FIRST, {"reward": 1}, {"reward": 1})]
    assert replies == [[1], [1], [None]]
    assert stub.rows[-1][1:] == (1, False, True, False)


def test_messages_may_be_sent_ahead_and_arrive_in_pieces(stub):
    client = greeted(stub)
    for row in [FIRST] + [{"reward": 1}] * 5000:
        client.send(steps(row))
    assert [client.receive()["actions"] for _ in range(5001)] == [[1]] * 5001
    for byte in b"\0\0\0\x13\x82\xa4type\xa5steps\xa5steps\x90":
        client.socket.sendall(bytes([byte]))
    assert client.receive()["actions"] == []


def test_a_message_is_taken_while_a_reply_too_long_for_the_socket_is_unread(stub):
    wide = {"box": {"shape": [2**16], "low": -1, "high": 1}}
    client = greeted(stub, wide, wide)
    row = {"first": True, "observation": [0.5] * 2**16}
    for half in (range(24), range(24, 48)):
        client.send(steps(*(row | {"agent": agent} for agent in half)))
    assert [len(client.receive()["actions"]) for _ in range(2)] == [24, 24]


def test_what_was_sent_ahead_is_answered_after_the_client_has_finished_sending(stub):
    client = greeted(stub)
    for row in [FIRST] + [{"reward": 1}] * 20:
        client.send(steps(row))
    client.socket.shutdown(SHUT_WR)
    assert len(list(iter(client.receive, None))) == 21
    assert eventually(lambda: (stub.stream.steps, stub.stream.open_lanes) == (20, 0))


def test_a_fault_in_handling_one_message_ends_only_that_connection(stub, monkeypatch):
    monkeypatch.setattr(stub.server, "note", lambda metrics: 1 / 0)
    bystander, unlucky = greeted(stub), greeted(stub)
    unlucky.send(steps(FIRST))
    unlucky.send(steps({"reward": 1}, metrics={"a": 1}))
    assert "ZeroDivisionError" in list(iter(unlucky.receive, None))[-1]["message"]
    assert bystander.ask(steps(FIRST))["actions"] == [1]


def test_metrics_are_averaged_between_reports(stub):
    client = greeted(stub)
    for fuel in (1, 4):
        client.ask(steps(metrics={"fuel": fuel}))
    assert stub.call(stub.server.gauges) == {"clients": 1, "client/fuel": 2.5}
    assert stub.call(stub.server.gauges) == {"clients": 1}


def test_a_disconnect_keeps_the_steps_drops_the_return_and_frees_the_lane(stub):
    client = greeted(stub)
    client.ask(steps(FIRST))
    client.send(steps({"reward": 1}))
    client.close()
    assert eventually(lambda: stub.stream.abandoned == 1)
    assert (stub.stream.steps, stub.stream.finished, stub.stream.open_lanes) == (1, [], 0)


def test_a_silent_or_half_spoken_client_delays_no_other(stub):
    silent, stammering, brisk = (greeted(stub) for _ in range(3))
    silent.ask(steps(FIRST))
    stammering.socket.sendall(b"\0\0\0\x20\x82")
    assert brisk.ask(steps(FIRST))["actions"] == [1]


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (
            steps({"reward": 1, "observation": [0]}),
            "steps[0].observation: Expected array of length",
        ),
        (steps({"reward": 1, "observation": [0, math.nan]}), "observation[1]: Expected a finite"),
        (steps({"reward": 1, "observation": [1e30, 0]}), "observation[0]: Expected a finite"),
        (steps({"reward": 1, "observation": np.float32([0, "inf"]).tobytes()}), "observation must"),
        (steps({"reward": 1, "observation": b"abc"}), "observation has 3 bytes"),
        (steps({"reward": math.nan}), "steps[0].reward: Expected a finite"),
        (steps({}), "steps[0].reward is missing"),
        (steps({"reward": 1, "done": True}), "unknown field done"),
        (steps({"reward": 1, "mask": [1, 1]}), "mask is given"),
        (steps(FIRST), "steps[0].first: agent 0 is in an episode already"),
        (steps({"reward": 1}, {"agent": 1, "reward": 1}), "steps[1].first: agent 1 is not in"),
        (steps({"reward": 1}, {"reward": 1}), "only one step"),
        (steps({"reward": 1}, metrics={"x": math.inf}), "metrics"),
        (hello(), "type"),
        (b"\xc1garbage", "message"),
        (b"\x91" * 100_000, "message"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_and_reaches_nobody_else(stub, message, named):
    bystander, culprit = greeted(stub), greeted(stub)
    for client in (bystander, culprit):
        client.ask(steps(FIRST))
    reply = culprit.ask(message)
    assert reply["type"] == "error"
    assert named in reply["message"]
    assert culprit.receive() is None
    assert (len(stub.rows), stub.stream.open_lanes) == (2, 1)
    assert bystander.ask(steps({"reward": 1}))["actions"] == [1]


@pytest.mark.parametrize(
    ("mask", "named"), [(None, "mask is missing"), ([0, 0], "allows no action")]
)
def test_a_masked_run_needs_a_usable_mask_until_the_episode_terminates(stub, mask, named):
    client = greeted(stub, masks=True)
    client.ask(steps({"mask": [1, 0]} | FIRST))
    assert client.ask(steps({"reward": 0, "terminated": True, "mask": mask}))["actions"] == [None]
    client.ask(steps({"mask": [1, 0]} | FIRST))
    assert named in client.ask(steps({"reward": 0, "truncated": True, "mask": mask}))["message"]


@pytest.mark.parametrize(
    ("greeting", "named"),
    [
        (hello({"box": {"shape": [3]}}), "(2,), float32) in this run, but the client declares Box"),
        (hello({"box": {"shape": [2], "low": 0}}), "declares Box(0.0, inf"),
        (hello({"dict": {"a": BOX}}), "observation_space is Box"),
        (hello(BOX, {"discrete": 3}), "action_space is Discrete(2) in this run"),
        (hello({"dict": {"action_mask": {"multi_binary": 3}}}), "mask has 3 entries"),
        (hello(masks=True), "does not use action masks"),
        (hello(version=2, novelty=1), "version: this server speaks 1, not 2"),
        (hello({"sphere": 3}), "observation_space must have exactly one of the keys"),
        (
            hello({"dict": {"a": {"box": {"shape": [2], "low": 3, "high": 1}}}}),
            "['a'] is not a valid",
        ),
        (steps(FIRST), "The first message must be a hello"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_later_client_that_disagrees_is_told_the_difference(stub, greeting, named):
    greeted(stub)
    assert named in Raw(stub.ports["port"]).ask(greeting)["message"]


@pytest.mark.parametrize(("run_is_over", "told"), [(True, {"type": "done"}), (False, None)])
def test_clients_are_told_when_the_run_is_over(stub, run_is_over, told):
    client = greeted(stub)
    stub.stop(run_is_over)
    assert client.receive() == told
