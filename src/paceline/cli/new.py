"""`paceline new`."""

from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

import typer

from paceline.core.errors import UsageError


def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    template: Annotated[
        Literal["gym", "python-client", "browser"], typer.Option(help="The kind of project.")
    ] = "gym",
) -> None:
    """Write a small project that works, to start your own from."""
    folder = folder.expanduser()
    files = resources.files("paceline").joinpath("templates", template).iterdir()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty.")
        for file in files:
            if file.is_file():
                (folder / file.name).write_bytes(file.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f"Wrote {folder}. Its README.md says how to run it.")
