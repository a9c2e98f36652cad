"""The folder of a group or a study, and the file in it that holds the settings of all its runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from paceline.core.errors import UsageError
from paceline.runs.config import Config
from paceline.runs.folder import RunFolder, claimed
from paceline.storage.location import Location


def claim(out: Any, stack: ExitStack) -> RunFolder:
    folder = stack.enter_context(claimed(Location.of(out)))
    if folder.holds_a_run:
        raise UsageError(f"{folder.location} holds a single run. Pass another --out.")
    return folder


@contextmanager
def recorded(config: Config, file: Location) -> Iterator[None]:
    """Settings that turn out to be refused are taken back."""
    before = file.read() if file.is_file() else None
    run = replace(config.run, time_limit=None)  # it is for one invocation
    file.write(replace(config, run=run).as_toml().encode(), UsageError)
    try:
        yield
    except UsageError:
        if before is None:
            file.remove()
        else:
            file.write(before)
        raise


def as_recorded(stored: dict[str, Any], config: Config) -> dict[str, Any]:
    """What a file holds, spelt as `Config.as_data` does. TOML has no null."""
    left_out = {k: False if isinstance(v, bool) else None for k, v in config.as_data().items()}
    return left_out | {k: None if v == "none" else v for k, v in stored.items()}
