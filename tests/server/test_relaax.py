import json
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from websockets.sync.client import connect

from paceline.server import relaax_codec
from paceline.server.relaax_agent import configured_spec
from tests.server.relaax_vectors import REPLIES, REQUESTS
from tests.server.running import BOX, TWO, Raw, Stub, hello


def relaax_stub(observations=BOX, actions=TWO, limit=None):
    spec = replace(configured_spec(observations, actions), episode_limit=limit)
    return Stub(spec, relaax_port=0, relaax_ws_port=0)


def ask(client, payload):
    for part in (b"%d:" % len(payload), payload, b","):  # as the real client sends it
        client.socket.sendall(part)
    length = int(b"".join(iter(lambda: client.file.read(1), b":")))
    return client.file.read(length + 1)[:-1]


@contextmanager
def browser(stub):
    with connect(f"ws://127.0.0.1:{stub.ports['relaax_ws_port']}", proxy=None) as socket:

        def command(name, sid=0, **fields):
            socket.send(json.dumps({"sid": sid, "command": name} | fields))
            return None if name == "disconnect" else json.loads(socket.recv())

        command("init")
        yield command


def test_recorded_requests_get_the_recorded_replies():
    script = [
        ("init", "ready"),
        ("first_update", "action_1"),
        ("ndarray_update", "action_1"),
        ("stringified_update", "action_1"),
        ("terminal_update", "action_null"),
        ("metrics", "done"),
        ("first_update", "action_1"),
        ("reset", "done"),
    ]
    with relaax_stub() as stub:
        client = Raw(stub.ports["relaax_port"])
        for request, reply in script:
            assert ask(client, REQUESTS[request]) == REPLIES[reply], request
        assert ask(client, relaax_codec.encode({"command": "dance"})) == REPLIES["unknown"]
        assert stub.call(stub.server.gauges)["client/episode_reward"] == 2
        assert [row[:2] for row in stub.rows[:3]] == [
            ([[0.5, 1]], 0),
            ([[1, 2]], 1),
            ([[1, 2]], 0.5),
        ]
        assert [episode[1:] for episode in stub.stream.finished] == [(2.5, 3, True)]
        assert stub.stream.open_lanes == 0


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 255), ("uint8", 1)])
def test_an_image_is_scaled_once_and_a_box_action_is_an_array(dtype, scale):
    pedal = {"box": {"shape": [1], "low": 0, "high": 0.5}}
    with relaax_stub({"box": {"shape": [2, 3, 1], "dtype": dtype}}, pedal) as stub:
        client = Raw(stub.ports["relaax_port"])
        ask(client, REQUESTS["init"])
        assert ask(client, REQUESTS["image_update"]) == REPLIES["action_quarter"]
        assert_allclose(np.ravel(stub.rows[0][0]) * scale, [0, 1, 2, 3, 4, 255], rtol=1e-6)


def test_other_clients_may_join_with_bounds_that_the_config_lacks():
    with relaax_stub() as stub:
        bounded = hello({"box": {"shape": [2], "low": 0, "high": 1}})
        assert Raw(stub.ports["port"]).ask(bounded)["type"] == "welcome"


def test_a_bad_frame_closes_the_connection_without_a_reply():
    with relaax_stub() as stub:
        client = Raw(stub.ports["relaax_port"])
        client.socket.sendall(b"GET / HTTP/1.1\r\n")
        assert client.file.read() == b""


def test_each_sid_is_an_agent_of_its_own():
    with relaax_stub() as stub, browser(stub) as command:
        assert command("init", sid=1, exploit=True) == {"response": "ready", "sid": 1}
        for sid in (0, 1):
            reply = command("update", sid, reward=None, state=[0.5, 1], terminal=False)
            assert reply == {"response": "action", "data": 1, "sid": sid}
        assert command("update", 1, reward=3, state=[0, 1], terminal=True)["data"] is None
        command("disconnect")
        assert command("reset", 1) == {"response": "done", "sid": 1}
        assert (list(stub.stream.greedy_returns), stub.stream.steps) == ([3], 0)
        assert (stub.stream.abandoned, stub.stream.open_lanes) == (1, 0)


def test_a_bandit_has_no_state_and_starts_again_without_ending():
    with relaax_stub({"box": {"shape": [0]}}) as stub, browser(stub) as command:
        for reward in (None, 1, None, 2):
            assert command("update", reward=reward, state=[], terminal=False)["data"] == 1
        assert [row[:3] for row in stub.rows] == [([[0]], r, not r) for r in (0, 1, 0, 2)]
        assert (stub.stream.abandoned, stub.stream.finished) == (1, [])


def test_with_a_limit_its_last_step_is_a_truncation_and_play_goes_on():
    with relaax_stub(limit=1) as stub, browser(stub) as command:
        command("update", reward=None, state=[0, 0], terminal=False)
        assert command("update", reward=1, state=[1, 1], terminal=False)["data"] == 1
        assert command("update", reward=2, state=[2, 2], terminal=True)["data"] is None
        assert [episode[1:] for episode in stub.stream.finished] == [(1, 1, False), (2, 1, False)]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"state": [1]}, "state has shape (1,)"),
        ({"state": [None, 1]}, "state"),
        ({"reward": "x"}, "reward"),
    ],
)
def test_a_mistake_is_answered_and_logged_and_the_episode_goes_on(fields, named):
    good = {"reward": 1, "state": [0, 0], "terminal": False}
    with relaax_stub() as stub, browser(stub) as command:
        command("update", **good | {"reward": None})
        assert named in command("update", **good | fields)["message"]
        assert command("update", **good)["data"] == 1
        assert stub.stream.steps == 1
        assert named in stub.log[0]
