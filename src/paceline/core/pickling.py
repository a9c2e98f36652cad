"""Sending a script's or a notebook's code to another process, so that tracebacks show it."""

import io
import linecache
import marshal
import sys
from annotationlib import Format, ForwardRef, get_annotations
from functools import partial
from types import CodeType, FunctionType
from typing import Any, TypeAliasType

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
        if isinstance(value, ForwardRef):  # it holds all of its module's globals
            return ForwardRef, (value.__forward_arg__,)
        if isinstance(value, TypeAliasType) and not _is_importable(value):
            rebuild = partial(TypeAliasType, type_params=value.__type_params__)
            return rebuild, (value.__name__, _meaning(value))
        try:
            return super().reducer_override(value)
        except NameError:  # from an annotation whose name only a type checker imports
            return super().reducer_override(_annotated_in_text(value))


def _is_importable(alias: TypeAliasType) -> bool:
    home = alias.__module__
    if home in (None, "__main__", *cloudpickle.list_registry_pickle_by_value()):
        return False
    return getattr(sys.modules.get(str(home)), alias.__name__, None) is alias


def _meaning(alias: TypeAliasType) -> Any:
    try:
        return alias.__value__
    except NameError:
        return Any


def _annotated_in_text(function: FunctionType) -> FunctionType:
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"):
        setattr(twin, f"__{name}__", getattr(function, f"__{name}__"))
    twin.__annotations__ = get_annotations(function, format=Format.STRING)
    return twin


def _load_code(marshalled: bytes, lines: list[str]) -> CodeType:
    code = marshal.loads(marshalled)
    if lines:
        linecache.cache.setdefault(code.co_filename, (0, None, lines, code.co_filename))
    return code
