"""Loading what `path/to/file.py:Name` names."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from paceline.core.errors import UsageError, suggest


def names_a_file(reference: str) -> bool:
    return reference.endswith(".py") or reference.rpartition(":")[0].endswith(".py")


def load_from_file(reference: str) -> Any:
    """Run the file, once for each version of its text, and return the class or function."""
    if reference.endswith(".py"):
        raise UsageError(f"Say which class or function to use, as in {reference}:Name.")
    location, _, name = reference.rpartition(":")
    path = Path(location).expanduser().resolve()
    try:
        source = path.read_bytes()
    except FileNotFoundError:
        raise UsageError(f"There is no file {location}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {location}: {error.strerror}.") from None

    digest = hashlib.sha256(bytes(path) + source).hexdigest()[:12]
    module_name = f"{path.stem.replace('.', '_')}_{digest}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # so that the file can import its neighbours
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        try:
            # Not the loader's exec_module: its .pyc misses an edit made within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise

    members = vars(sys.modules[module_name])
    if not callable(members.get(name)):
        callables = [key for key, member in members.items() if callable(member)]
        raise UsageError(f"{location} has no class or function {name!r}.{suggest(name, callables)}")
    return members[name]


def code_name(code: Any) -> str:
    """A name for messages and records. It is never used to import anything."""
    return getattr(code, "__name__", type(code).__name__)


def as_code(given: Any) -> Any:
    """A class or function, given as itself or as `file.py:Name`."""
    if isinstance(given, str) and names_a_file(given):
        return load_from_file(given)
    if not callable(given):
        raise UsageError(f"Expected a class, a function or file.py:Name, but got {given!r}.")
    return given
