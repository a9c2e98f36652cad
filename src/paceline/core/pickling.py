"""Sending a script's or a notebook's code to another process, so that tracebacks show it."""

import io
import linecache
import marshal
from types import CodeType
from typing import Any

import cloudpickle


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`, which renames the file of all code that it sends."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # a cell's lines are in no file, only in this cache
            return _load_code, (marshal.dumps(value), linecache.getlines(value.co_filename))
        return super().reducer_override(value)


def _load_code(marshalled: bytes, lines: list[str]) -> CodeType:
    code = marshal.loads(marshalled)
    if lines:
        linecache.cache.setdefault(code.co_filename, (0, None, lines, code.co_filename))
    return code
