"""One writer to a folder. A process that is killed leaves nothing that stops the next."""

import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from paceline.core.errors import RunError, UsageError
from paceline.storage.location import Location

NAME = ".lock"
_BEAT_SECONDS = 2.0
_BEATS_TO_EXPIRE = 5


def lock(folder: Location) -> DiskLock | Lease:
    return Lease(folder) if folder.system else DiskLock(folder)


class DiskLock:
    """The kernel holds it, and lets go when the process ends."""

    def __init__(self, folder: Location) -> None:
        self._lock = FileLock(Path(folder.path, NAME), blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise _in_use(folder) from None

    def confirm(self) -> None:
        """It cannot be lost."""

    def release(self) -> None:
        with suppress(OSError):  # while it is held, so that it is no other process's by then
            Path(self._lock.lock_file).unlink()
        self._lock.release()


class Lease:
    """A store cannot tell that a process has died, so the holder keeps changing a file.

    Whoever sees that file stand still for long enough takes over. No clocks are compared.
    """

    def __init__(self, folder: Location) -> None:
        self._folder, self._token = folder, secrets.token_hex().encode()
        # Through a connection of its own, as the beats must stay out of the folder's transactions.
        self._file = Location.of(folder.shown) / NAME
        self._released = threading.Event()
        if (seen := self._read()) is not None:
            self._wait_for_expiry(seen)
        self._file.make_parents()
        try:
            self._write(0, "create" if seen is None else "overwrite")
        except FileExistsError:
            raise _in_use(folder) from None
        if seen is not None:
            time.sleep(_BEAT_SECONDS / 2)  # of two that take over together, the later one wins
        if not self._is_held():
            raise _in_use(folder)
        self._thread = threading.Thread(target=self._beat, name="paceline-lease", daemon=True)
        self._thread.start()

    def confirm(self) -> None:
        with self._file.explained("read", RunError):
            if not self._is_held():
                raise RunError(f"Another process has taken over {self._folder}.")

    def release(self) -> None:
        self._released.set()
        self._thread.join()
        with suppress(Exception):  # it then expires
            if self._is_held():
                self._file.remove()

    def _wait_for_expiry(self, seen: bytes) -> None:
        for _ in range(_BEATS_TO_EXPIRE):
            time.sleep(_BEAT_SECONDS)
            if (now := self._read()) is None:
                return
            if now != seen:
                raise _in_use(self._folder)

    def _beat(self) -> None:
        beats = 0
        while not self._released.wait(_BEAT_SECONDS):
            beats += 1
            with suppress(Exception):  # an outage is for the run's own writes to report
                if self._is_held():
                    self._write(beats, "overwrite")

    def _is_held(self) -> bool:
        return (self._read() or b"").startswith(self._token)

    def _read(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._file.system.cat_file(self._file.path)
        return None

    def _write(self, beats: int, mode: str) -> None:
        self._file.system.pipe_file(self._file.path, b"%s %d" % (self._token, beats), mode=mode)


def _in_use(folder: Location) -> UsageError:
    return UsageError(f"Another process is writing the run in {folder}.")
