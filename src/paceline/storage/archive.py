"""Named arrays and JSON records in one ZIP file, which `numpy.load` also opens.

Each member has a checksum, and none is a pickle. Large arrays pass in blocks, so neither writing
nor reading needs a second copy of one.
"""

import errno
import io
import math
import zipfile
from functools import partial
from typing import IO, Any, BinaryIO, Self

import jax
import msgspec
import numpy as np
from jax import Array
from numpy.lib import format as npy

from paceline.core.errors import RunError, UsageError
from paceline.maths.random import as_plain, from_plain
from paceline.maths.trees import named

_BLOCK_BYTES = 2**23
_LAST = "end"


class DamagedError(RunError):
    """The file is not as it was written."""


class MisfitError(UsageError):
    """The file is whole, but its arrays are not those that are asked for."""


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file, "w")

    def record(self, name: str, data: Any) -> None:
        self._zip.writestr(f"{name}.json", msgspec.json.encode(data))

    def tree(self, name: str, tree: Any, share: float = 1.0) -> None:
        """Of each array, only the first `share` of its rows."""
        for path, leaf in named({name: tree}).items():
            array = as_plain(leaf)
            shape = (math.ceil(len(array) * share), *array.shape[1:]) if array.ndim else ()
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
            with self._zip.open(f"{path}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header)
                if array.nbytes <= _BLOCK_BYTES:
                    member.write(np.asarray(array).ravel()[: math.prod(shape)].tobytes())
                    continue
                for rows in _blocks(array, shape[0]):
                    member.write(np.ascontiguousarray(array[rows]).view(np.uint8).data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        with self._zip:
            if kind is None:
                self.record(_LAST, None)


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        """Checks every member, so that nothing is loaded from a file that turns out damaged."""
        try:
            self._zip = zipfile.ZipFile(file)
            if any(each.compress_type != zipfile.ZIP_STORED for each in self._zip.infolist()):
                raise DamagedError("its index is damaged, or another program wrote it")
            if member := self._zip.testzip():
                raise DamagedError(f"{member} does not match its checksum")
        except (zipfile.BadZipFile, ValueError, EOFError, RuntimeError) as error:
            raise DamagedError(str(error) or "it is cut short") from None
        except OSError as error:
            # A damaged offset, or a bad disk. From a remote store, it may be only an outage.
            is_on_disk = isinstance(file, io.BufferedReader)
            if error.errno != errno.EINVAL and not (is_on_disk and error.errno == errno.EIO):
                raise
            raise DamagedError(str(error)) from None

    def check_complete(self) -> None:
        """ZIP's index has no checksum, and a fault in it can hide the members after that."""
        if not self.has(_LAST):
            raise DamagedError("its index is damaged")

    def has(self, name: str) -> bool:
        return f"{name}.json" in self._zip.namelist()

    def record[T](self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self._zip.read(f"{name}.json"), type=kind)
        except (KeyError, msgspec.DecodeError) as error:
            raise MisfitError(f"The checkpoint's record {name!r} is not usable: {error}") from None

    def tree[T](self, name: str, like: T) -> T:
        """`like` with the stored rows in place of its own. Its large arrays are used up."""
        wanted = named({name: like})
        stored = {member.removesuffix(".npy") for member in self._zip.namelist()}
        ours = {path for path in stored if f"{path}.".startswith(f"{name}.")} - {f"{name}.json"}
        if odd := sorted(ours ^ wanted.keys()):
            raise _misfit(odd[0], "is in only one of the checkpoint and this run")
        leaves = [self._leaf(path, leaf) for path, leaf in wanted.items()]
        return jax.tree.unflatten(jax.tree.structure(like), leaves)

    def _leaf(self, path: str, leaf: Any) -> Any:
        array = as_plain(leaf)
        with self._zip.open(f"{path}.npy") as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)
            fits = len(shape) == array.ndim and shape[1:] == array.shape[1:]
            if not fits or shape[:1] > array.shape[:1] or dtype != np.dtype(array.dtype.str):
                here = f"{array.dtype}{list(array.shape)}"
                raise _misfit(path, f"is {dtype}{list(shape)} in the checkpoint and {here} here")
            array = _filled(array, member, shape)
        return from_plain(array, leaf.dtype)


def _filled(array: Any, member: IO[bytes], shape: tuple[int, ...]) -> Array:
    if array.nbytes <= _BLOCK_BYTES:
        values = np.array(array, order="C")
        values.reshape(-1)[: math.prod(shape)] = np.frombuffer(member.read(), array.dtype)
        return jax.device_put(values, may_alias=False)
    for rows in _blocks(array, shape[0]):
        data = member.read((rows.stop - rows.start) * (array.nbytes // len(array)))
        block = np.frombuffer(data, array.dtype).reshape(-1, *array.shape[1:])
        array = _overwrite(array, block, rows.start)
    return array


@partial(jax.jit, donate_argnums=0)
def _overwrite(array: Array, block: Array, start: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(array, block, start, 0)


def _blocks(array: Any, rows: int) -> list[slice]:
    size = max(1, _BLOCK_BYTES * len(array) // array.nbytes)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def _misfit(path: str, problem: str) -> MisfitError:
    return MisfitError(f"{path} {problem}. Has the algorithm, encoder or environment changed?")
