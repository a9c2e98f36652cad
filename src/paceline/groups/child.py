"""What runs in a crew's process: one task after another, so that it starts up only once."""

import pickle
import signal
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from paceline.core import pickling
from paceline.core.errors import PacelineError, UsageError

# Tells the parent something, and returns whether it wants the task to go on.
type Tell = Callable[[Any], bool]
type Task = Callable[[Tell], Any]

is_child = False


class News(NamedTuple):
    content: Any


class Finished(NamedTuple):
    result: Any


class Failed(NamedTuple):
    error: str  # as text: the parent may be unable to import the error's class
    is_bad_usage: bool = False
    has_died: bool = False


def main(descriptor: int) -> None:
    global is_child
    is_child = True
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # even if the parent ignores it
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):

        def tell(content: Any) -> bool:
            connection.send(News(content))
            return connection.recv()

        while True:
            connection.send_bytes(pickling.dumps(_perform(connection.recv_bytes(), tell)))


def _perform(task: bytes, tell: Tell) -> Finished | Failed:
    try:
        with chdir(Path.cwd()):  # an environment may leave it
            return Finished(pickle.loads(task)(tell))
    except PacelineError as error:
        return Failed(str(error), isinstance(error, UsageError))
    except Exception:
        return Failed(traceback.format_exc().rstrip())
