"""One process that keeps requests in flight on each of its connections."""

import itertools
import socket
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from paceline_client import Client, Step

_SETTLED_AFTER_SECONDS = 1.5  # without a pause for compiling
_PAUSE_SECONDS = 0.25


class Measured(NamedTuple):
    per_second: float
    p50: float = np.nan  # seconds from sending a request to having read its answer
    p99: float = np.nan


class Connection(Protocol):
    def send(self) -> int:
        """Returns how many steps it sent."""

    def receive(self) -> None: ...

    def close(self) -> None: ...


class EchoConnection:
    _MESSAGE = bytes(100)  # about the size of a CartPole step

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.close = self._socket.close

    def send(self) -> int:
        self._socket.sendall(self._MESSAGE)
        return 1

    def receive(self) -> None:
        self._socket.recv(len(self._MESSAGE), socket.MSG_WAITALL)


class CartPoles:
    """Gymnasium's own environments, whose steps go in one message."""

    def __init__(self, client: Client, agents: range) -> None:
        self._envs = [_cartpole() for _ in agents]
        self._client, self.close = client, client.close
        self._actions: Any = dict.fromkeys(agents)

    @classmethod
    def connect(cls, port: int, agents: int, messages: int) -> list[CartPoles]:
        """One connection, with its agents shared among the messages that it keeps in flight."""
        env = _cartpole()
        client = Client(f"127.0.0.1:{port}", env.observation_space, env.action_space)
        return [cls(client, range(first, agents, messages)) for first in range(messages)]

    def send(self) -> int:
        steps, real = {}, 0
        for (agent, action), env in zip(self._actions.items(), self._envs, strict=True):
            if action is None:
                steps[agent] = Step(env.reset()[0])
            else:
                steps[agent], real = Step(*env.step(action)[:4]), real + 1
        self._client.send(steps)
        return real

    def receive(self) -> None:
        self._actions = self._client.receive()


def _cartpole() -> gym.Env:
    return gym.make("CartPole-v1", disable_env_checker=True)


def measure(connections: Sequence[Connection], seconds: float) -> Measured:
    """The steady state, which begins once the server has stopped compiling."""
    sent_at = [0.0] * len(connections)
    for connection in connections:
        connection.send()
    began, measuring, steps, waits = time.perf_counter(), False, 0, []
    for number, connection in itertools.cycle(enumerate(connections)):
        connection.receive()
        now = time.perf_counter()
        if measuring:
            waits.append(now - sent_at[number])
            if now - began >= seconds:
                break
        elif now - sent_at[number] > _PAUSE_SECONDS:
            began = now
        elif now - began >= _SETTLED_AFTER_SECONDS:
            began, measuring, steps = now, True, 0
        steps += connection.send()
        sent_at[number] = time.perf_counter()
    for connection in connections:
        connection.close()
    return Measured(steps / (now - began), *np.percentile(waits, [50, 99]))
