"""Taking a user's own modules to machines that do not have them."""

import importlib.abc
import importlib.util
import linecache
import site
import sys
import sysconfig
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle


class Code(NamedTuple):
    source: bytes
    file: str
    folders: list[str] | None  # of a package


def own_modules() -> dict[str, Code]:
    """Those that have been imported, and are not installed packages. Nothing else is read."""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    found = {}
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        file = str(attributes.get("__file__"))
        is_ours = name.partition(".")[0] in ("paceline", "__main__", "__mp_main__")
        if is_ours or not file.endswith(".py") or not Path(file).is_file():
            continue
        if not any(map(Path(file).is_relative_to, installed)):
            folders = attributes.get("__path__")
            found[name] = Code(Path(file).read_bytes(), file, folders and list(folders))
    for name in list(found):  # a folder may be a package without a file of its own
        while (name := name.rpartition(".")[0]) in sys.modules:
            found.setdefault(name, Code(b"", "", list(getattr(sys.modules[name], "__path__", []))))
    return found


class Shipped(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """`__file__` stays as it was, so data beside a module is found on a shared file system."""

    def __init__(self, modules: dict[str, Code]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (code := self._modules.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=code.file)
        spec.submodule_search_locations, spec.has_location = code.folders, bool(code.file)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source, file, _ = self._modules[module.__name__]
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[file] = (len(source), None, lines, file)  # for tracebacks
        cloudpickle.register_pickle_by_value(module)  # for this member's own workers
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
