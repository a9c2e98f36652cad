"""The open connections of every transport: their number, their deadlines and their end."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from paceline.server import limits
from paceline.server.conversation import Conversation
from paceline.server.limits import Refused


class Connection(ABC):
    def __init__(self, conversation: Conversation, connections: Connections) -> None:
        self.conversation, self._connections = conversation, connections
        self.ticks = 0  # since its last whole message

    @property
    def most_bytes(self) -> int:
        return limits.MESSAGE_BYTES if self.conversation.is_greeted else limits.HELLO_BYTES

    @property
    def owes_message(self) -> bool:
        """A client may stay silent for as long as it likes, but not in the middle of something."""
        return not self.conversation.is_greeted

    @abstractmethod
    def end(self, last: bytes | None) -> None:
        """Send this, and close."""

    def refuse(self, problem: Exception) -> None:
        """Whatever one client's message raises ends that connection, and no other."""
        if not isinstance(problem, Refused):
            problem = Refused(f"The server could not handle this message: {problem!r}")
        self._connections.log(f"Refused a client: {problem}")
        self.forget()
        self.end(self.conversation.refusal(str(problem)))

    def forget(self) -> None:
        self._connections.open.discard(self)
        self.conversation.close()


class Connections:
    def __init__(self, log: Callable[[str], None]) -> None:
        self.log = log
        self.open: set[Connection] = set()
        self.scratch = memoryview(bytearray(2**18))  # for each read, which would allocate as much

    def add(self, connection: Connection) -> bool:
        if len(self.open) >= limits.CONNECTIONS:
            connection.refuse(Refused(f"The limit of {limits.CONNECTIONS} connections is reached."))
            return False
        self.open.add(connection)
        return True

    def tick(self) -> None:
        """Called each second that the server runs, so that compiling counts against nobody."""
        for connection in list(self.open):
            connection.ticks = connection.ticks + 1 if connection.owes_message else 0
            if connection.ticks > limits.SECONDS_TO_FINISH:
                seconds = limits.SECONDS_TO_FINISH
                connection.refuse(Refused(f"A message was not finished within {seconds} seconds."))

    def end_all(self, run_is_over: bool) -> None:
        for connection in list(self.open):
            connection.end(connection.conversation.farewell() if run_is_over else None)
            connection.forget()
