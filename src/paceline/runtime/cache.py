"""Where JAX keeps compiled programs between runs.

JAX computes the keys, from the program itself. The store is ours, because JAX's writes entries in
place and never replaces a damaged one.
"""

import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import jax
import platformdirs
from jax._src import compilation_cache  # no public function replaces the store

from paceline.core.machine import processor

FOLDER_VARIABLE = "PACELINE_CACHE"
MAX_BYTES = 512 * 2**20

_PATTERN = "xla-*/*.program"
_SHARE_KEPT = 0.9  # of a full cache


class Store:
    """Checksummed entries, written whole or not at all. The least recently used go first."""

    def __init__(self, folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self._path, self._max_bytes = folder, max_bytes
        self._room = 0  # as last counted, less what has been put since

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            entry = self._entry(key)
            stored = entry.read_bytes()
            if stored[4:] and stored[:4] == _checksum(stored[4:]):
                with suppress(OSError):
                    entry.touch()
                return stored[4:]
        return None

    def put(self, key: str, value: bytes) -> None:
        with suppress(OSError):  # a full or read-only disk only costs time
            descriptor, draft = tempfile.mkstemp(".program", dir=self._path)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_checksum(value) + value)
                Path(draft).replace(self._entry(key))
            finally:
                Path(draft).unlink(missing_ok=True)
            self._room -= len(value)
            if self._room < 0:
                self._evict()

    def _entry(self, key: str) -> Path:
        return self._path / f"{key}.program"

    def _evict(self) -> None:
        """Listing thousands of entries takes longer than compiling a small program."""
        entries = [(entry.stat(), entry) for entry in self._path.parent.glob(_PATTERN)]
        total = sum(status.st_size for status, _ in entries)
        if total > self._max_bytes:
            for status, entry in sorted(entries, key=lambda pair: pair[0].st_mtime_ns):
                if total <= self._max_bytes * _SHARE_KEPT:
                    break
                entry.unlink(missing_ok=True)
                total -= status.st_size
        self._room = (self._max_bytes - total) // 4  # other processes write here too


def enable(threads: int) -> None:
    """Switch the cache on, unless the user has turned it off or has set up JAX's own."""
    location = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("paceline")
    if location == "off" or jax.config.values["jax_compilation_cache_dir"]:
        return
    # Compiled code may use any instruction of its CPU, and home folders are shared by clusters.
    folder = Path(location).expanduser() / f"xla-{processor()}-{threads}"
    if not _make_private(folder):
        return
    store = Store(folder)
    vars(compilation_cache)["get_file_cache"] = lambda path: (store, path)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()


def _make_private(folder: Path) -> bool:
    """Whoever can write an entry can run code in this process."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if os.name != "posix":
            return True
        own, parent = folder.lstat(), folder.parent.stat()
    except OSError:
        return False
    swappable = parent.st_mode & 0o002 and not parent.st_mode & 0o1000
    trusted_parent = parent.st_uid in (0, os.getuid()) and not swappable
    return own.st_uid == os.getuid() and not own.st_mode & 0o077 and trusted_parent


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)
