"""What a transport needs from a protocol, and what a protocol needs from the server."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from paceline.core.types import Spec
from paceline.server.hub import Hub

type Reply = Callable[[bytes | None], None]


class Host(Protocol):
    def check_token(self, token: str | None) -> None: ...

    def admit(self, spec: Spec) -> Hub:
        """The hub for a client with these spaces. The first client's become the run's."""

    def note(self, metrics: dict[str, float]) -> None: ...

    def log(self, message: str) -> None: ...


class Conversation(ABC):
    """One connection's messages. The next is not received before the last has had its reply."""

    is_greeted = False

    @abstractmethod
    def receive(self, payload: bytes | str, reply: Reply) -> None:
        """Call `reply` once, now or later; or raise `Refused`, which ends the connection."""

    @abstractmethod
    def close(self) -> None: ...

    def refusal(self, message: str) -> bytes | None:
        """The last message to a client that is refused."""
        return None

    def farewell(self) -> bytes | None:
        """The last message once the run is over."""
        return None
