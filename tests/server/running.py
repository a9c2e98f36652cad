"""Servers for tests: the real command in a process, or a stub policy behind real sockets."""

import asyncio
import json
import signal
import socket
import threading
from contextlib import contextmanager

import msgspec
import numpy as np

from paceline.core import actions
from paceline.core.types import Action
from paceline.server.network import Network
from paceline.server.server import Server
from paceline.streams.stream import Stream
from tests.envs.processes import PATIENCE, started

BOX, TWO = {"box": {"shape": [2]}}, {"discrete": 2}


class Echo:
    """Stands in for the network. It notes each row, and chooses the last allowed action."""

    lane_bytes = 1

    def __init__(self, spec):
        self.space, self.rows, self.batches = spec.action_space, [], []

    def grow(self, lanes):
        pass

    def receive(self, arrivals):
        self.arrivals = arrivals
        self.batches.append(len(arrivals.lanes))
        observations = zip(*arrivals.observations, strict=True)
        for leaves, *rest in zip(observations, *arrivals[2:6], strict=True):
            self.rows.append(([np.asarray(leaf).tolist() for leaf in leaves], *rest))

    def act(self, clock, explore):
        count, chosen = len(self.arrivals.lanes), []
        for mask in self.arrivals.masks:
            groups = actions.mask_groups(self.space, actions.flatten_mask(self.space, mask), np)
            chosen.append([len(group) - 1 - group[::-1].argmax() for group in groups])
        middle = np.zeros((count, actions.dimensions(self.space)))
        return actions.to_env(
            self.space, Action(np.array(chosen, int).reshape(count, -1), middle), np
        )


class Stub:
    """A server on a thread of this process."""

    def __init__(self, spec=None, **network):
        self.log, self._stopping = [], threading.Event()
        self.server = Server(
            Network(**{"port": 0, "ws_port": 0} | network),
            lambda spec: Stream(spec, Echo(spec), lambda: None),
            only_plays=False,
            say=self.log.append,
        )
        if spec is not None:
            self.server.expect(spec)
        self.server.listen(spec)
        self.ports = self.server.ports
        self.address, self.url = (
            f"{k}127.0.0.1:{self.ports[p]}" for k, p in [("", "port"), ("ws://", "ws_port")]
        )
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    @property
    def stream(self):
        return self.server.hub.stream

    @property
    def rows(self):
        return self.stream.actor.rows

    def call(self, function):
        """Run something on the server's thread."""

        async def run():
            return function()

        return asyncio.run_coroutine_threadsafe(run(), self.server._loop).result(PATIENCE)

    def stop(self, run_is_over=False):
        self._run_is_over = run_is_over
        self._stopping.set()
        self._thread.join(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        assert self.server.hub is None or self.server.hub.failure is None

    def _run(self):
        while not self._stopping.is_set():
            self.server.drive(0.02)
        self.server.close(self._run_is_over)


class Raw:
    """A TCP client that checks nothing."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.file = self.socket.makefile("rb")

    def send(self, message):
        payload = message if isinstance(message, bytes) else msgspec.msgpack.encode(message)
        self.socket.sendall(len(payload).to_bytes(4) + payload)

    def receive(self):
        """None once the server has closed."""
        length = int.from_bytes(self.file.read(4))
        return msgspec.msgpack.decode(self.file.read(length)) if length else None

    def ask(self, message):
        self.send(message)
        return self.receive()

    def close(self):
        self.file.close()
        self.socket.close()


def hello(observations=BOX, actions=TWO, **more):
    declared = {"observation_space": observations, "action_space": actions}
    return {"type": "hello", "version": 1} | declared | more


def steps(*rows, **more):
    return {"type": "steps", "steps": [{"observation": [0, 0]} | row for row in rows]} | more


def greeted(stub, *declared, **more):
    client = Raw(stub.ports["port"])
    assert client.ask(hello(*declared, **more)) == {"type": "welcome", "version": 1}
    return client


class Command:
    def __init__(self, process):
        self.process = process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        self.ports = json.loads(line)
        self.address = f"127.0.0.1:{self.ports['port']}"
        # Read all along, or a full pipe would stall the server.
        self._lines = []
        self._reader = threading.Thread(target=self._lines.extend, args=[process.stdout])
        self._reader.start()

    def finish(self, number=None, status=0):
        """The JSON lines after the first, once it has exited."""
        if number:
            self.process.send_signal(number)
            status = 128 + signal.Signals(number)
        self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        self.messages = self.process.stderr.read()
        assert self.process.returncode == status, self.messages
        return [json.loads(line) for line in self._lines]


@contextmanager
def serving(*arguments, variables=None):
    command = ("-m", "paceline", "serve", "--port", "0", "--json", *map(str, arguments))
    with started(*command, variables=variables) as process:
        yield Command(process)
