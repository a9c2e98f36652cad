"""Who may connect, and how much they may ask for."""

import asyncio
import json
import socket
import ssl
import threading
from pathlib import Path

import numpy as np
import pytest
import trustme
import websockets
from paceline_client import Client, Step
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from paceline import RunError, UsageError
from paceline.server import limits, server
from paceline.server.hub import Hub
from paceline.server.network import Network, read_token
from tests.envs.processes import PATIENCE
from tests.server.running import BOX, TWO, Echo, Raw, Stub, greeted, hello, steps


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1", "example.invalid"])
def test_another_host_than_loopback_needs_a_token(host):
    with pytest.raises(UsageError, match="clients need a token"):
        Network(host=host)


def test_the_default_and_the_relaax_ports_are_on_loopback():
    exposed = Network(host="192.0.2.1", token="secret", relaax_port=0)
    for network, name in ((Network(port=0), "port"), (exposed, "relaax_port")):
        with network.bind(name) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
    assert "secret" not in repr(exposed)


def test_only_another_host_without_tls_is_readable_by_others():
    remote = {"host": "192.0.2.1", "token": "secret"}
    networks = Network(), Network(**remote), Network(**remote, certificate=Path("pem"))
    assert [network.is_readable_by_others for network in networks] == [False, True, False]


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UsageError, match=f"--ws-port {port}"):
            Network(ws_port=port).bind("ws_port")


def test_a_token_file_may_be_saved_by_any_editor(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    assert read_token(tmp_path / "token") == "secret"


def test_without_the_token_a_client_sets_nothing_and_no_token_is_logged():
    with Stub(token="right-secret") as stub:
        for token in (None, "wrong-secret", "ü"):
            reply = Raw(stub.ports["port"]).ask(hello(token=token))
            assert reply["message"] == "token is missing or wrong."
        assert stub.server.hub is None
        greeted(stub, token="right-secret")
    assert stub.log
    assert "secret" not in "".join(stub.log)


def test_tls_protects_both_transports(tmp_path):
    # The library's blocking client reads and writes on two threads, which TLS does not always bear.
    async def greeting(address):
        async with websockets.connect(address, ssl=trusting, proxy=None) as secure:
            await secure.send(json.dumps(hello()))
            return await secure.recv()

    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    with Stub(certificate=tmp_path / "pem") as stub:
        tcp, websocket = stub.server.addresses().values()
        with Client(tcp, BOX, TWO, tls=trusting) as agent:
            assert agent.start([0, 0]) == 1
        assert json.loads(asyncio.run(greeting(websocket)))["type"] == "welcome"
        with pytest.raises(ssl.SSLCertVerificationError):
            Client(tcp, BOX, TWO)


@pytest.mark.parametrize("origin", ["http://other.invalid", "http://localhost:8001", "null"])
def test_a_page_connects_only_from_an_allowed_origin(origin):
    with Stub(origins=("http://localhost:8000/",)) as stub:
        with pytest.raises(InvalidStatus, match="403"):
            connect(stub.url, origin=origin, proxy=None)
        with connect(stub.url, origin="http://localhost:8000", proxy=None) as allowed:
            assert allowed.response.status_code == 101
            assert "Server" not in allowed.response.headers
    assert "--allow-origin" in stub.log[0]


def nested(depth):
    return {"tuple": [nested(depth - 1)]} if depth else BOX


@pytest.mark.parametrize(
    ("greeting", "named"),
    [
        (hello({"box": {"shape": [2**20] * 8}}), "larger than the limit"),
        (hello({"tuple": [{"discrete": 2**20}] * 2}), "larger than the limit"),
        (hello(BOX, {"multi_binary": [2**10, 2**10]}), "action_space is larger"),
        (hello({"tuple": [BOX] * 300}), "more than 256 parts"),
        (hello(nested(9)), "nested more than 8 deep"),
        (hello({"box": {"shape": [0]}}), "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_space_past_the_limits_is_refused_and_sets_nothing(greeting, named):
    with Stub() as stub:
        assert named in Raw(stub.ports["port"]).ask(greeting)["message"]
        greeted(stub)


def test_an_oversized_message_is_refused_by_its_length_alone():
    with Stub() as stub:
        stranger, client = Raw(stub.ports["port"]), greeted(stub)
        for who, most in ((stranger, limits.HELLO_BYTES), (client, limits.MESSAGE_BYTES)):
            who.socket.sendall((most + 1).to_bytes(4))
            assert f"over the limit of {most:,}" in who.receive()["message"]


def test_a_websocket_takes_large_messages_only_after_its_greeting():
    padded = json.dumps(steps()) + " " * limits.HELLO_BYTES
    with Stub() as stub, connect(stub.url, proxy=None) as client:
        client.send(json.dumps(hello()))
        client.recv()
        client.send(padded)
        assert json.loads(client.recv())["actions"] == []
        with connect(stub.url, proxy=None) as stranger, pytest.raises(ConnectionClosed):
            stranger.recv(stranger.send(padded))


def test_a_websocket_that_is_owed_an_answer_does_not_hold_up_the_end(monkeypatch):
    asked = threading.Event()
    monkeypatch.setattr(Hub, "enqueue", lambda *_: asked.set())
    monkeypatch.setattr(server, "_SECONDS_FOR_FAREWELLS", PATIENCE)
    with Stub() as stub, connect(stub.url, proxy=None) as client:
        for message in (hello(), steps()):
            client.send(json.dumps(message))
        assert asked.wait(PATIENCE)
        stub.stop(run_is_over=True)
        assert [json.loads(message)["type"] for message in client] == ["welcome", "done"]
        assert not stub._thread.is_alive()


def test_lanes_connections_and_metrics_are_limited(monkeypatch):
    for name in ("LANES", "CONNECTIONS", "METRICS"):
        monkeypatch.setattr(limits, name, 2)
    with Stub() as stub:
        one, two = greeted(stub), greeted(stub)
        assert "limit of 2 connections" in Raw(stub.ports["port"]).receive()["message"]
        one.ask(steps(*({"agent": n, "first": True} for n in range(2)), metrics={"a": 1, "b": 1}))
        assert "at most 2 agents" in two.ask(steps({"first": True}))["message"]
        assert one.ask(steps(metrics={"a": 3, "c": 1}))["actions"] == []
        assert stub.call(stub.server.gauges) == {"clients": 1, "client/a": 2, "client/b": 1}
        assert "'c' is left out" in stub.log[-1]


def test_a_half_sent_message_or_a_missing_greeting_has_a_deadline_and_silence_has_none():
    with Stub() as stub:
        mute, stammering, resting = Raw(stub.ports["port"]), greeted(stub), greeted(stub)
        stammering.socket.sendall(b"\0\0")
        resting.ask(steps())
        for _ in range(limits.SECONDS_TO_FINISH + 1):
            stub.call(stub.server._connections.tick)
        for late in (mute, stammering):
            assert "not finished within 30 seconds" in late.receive()["message"]
        assert resting.ask(steps())["actions"] == []


def test_a_client_cannot_flood_the_log_or_send_it_control_codes():
    with Stub() as stub:
        stub.call(lambda: [stub.server.log("a\x1b[2J\nb") for _ in range(100)])
    assert stub.log == ["a [2J b"] * 5


def test_an_action_that_is_not_finite_ends_the_run_and_reaches_no_client(monkeypatch):
    monkeypatch.setattr(Echo, "act", lambda *_, **__: [np.float32([[0, np.nan]])])
    stub = Stub()
    with Client(stub.address, BOX, BOX) as agent:
        agent.send({0: Step([0, 0])})
        while stub.call(lambda: stub.server.hub.failure) is None:
            assert agent.receive(timeout=0) is None
        stub.stop()
        assert agent.receive() == {0: None}
    with pytest.raises(RunError, match="an action holds a NaN"):
        stub.server.raise_failure()
