"""RELAAX's two kinds of connection: one agent in binary, or several in JSON."""

from typing import Any

import msgspec
import numpy as np

from paceline.core.types import Spec
from paceline.server import limits, relaax_codec
from paceline.server.conversation import Conversation, Host, Reply
from paceline.server.limits import Refused
from paceline.server.relaax_agent import RelaaxAgent
from paceline.server.schema import Name, explain


class RelaaxBinary(Conversation):
    is_greeted = True  # a client may connect long before it sends anything

    def __init__(self, host: Host, spec: Spec) -> None:
        self._agent = RelaaxAgent(host, spec)

    def receive(self, payload: bytes | str, reply: Reply) -> None:
        assert isinstance(payload, bytes)
        request = relaax_codec.decode(payload)
        self._agent.command(request, lambda fields: reply(relaax_codec.encode(fields)))

    def close(self) -> None:
        self._agent.close()


class RelaaxJson(Conversation):
    """Each `sid` is an agent."""

    is_greeted = True

    def __init__(self, host: Host, spec: Spec) -> None:
        self._host, self._spec = host, spec
        self._agents: dict[int | str, RelaaxAgent] = {}

    def receive(self, payload: bytes | str, reply: Reply) -> None:
        try:
            request = msgspec.json.decode(payload, type=dict[str, Any])
            sid = msgspec.convert(request.get("sid"), int | Name)
        except (ValueError, RecursionError) as error:
            raise explain(error) from None
        # The client's own way of disowning a sid has no command.
        if request.get("command", request.get("message")) == "disconnect":
            if agent := self._agents.pop(sid, None):
                agent.close()
            reply(None)
            return
        if sid not in self._agents:
            if len(self._agents) >= limits.LANES:
                raise Refused(f"sid: a connection may have {limits.LANES} agents.")
            self._agents[sid] = RelaaxAgent(self._host, self._spec)
        self._agents[sid].command(
            request,
            lambda fields: reply(
                msgspec.json.encode(fields | {"sid": sid}, enc_hook=np.ndarray.tolist)
            ),
        )

    def close(self) -> None:
        for agent in self._agents.values():
            agent.close()
