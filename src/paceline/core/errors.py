"""Errors whose message is the whole story, so the command line prints no traceback for them."""

import difflib
import re
from collections.abc import Iterable


class PacelineError(Exception):
    """Base of the errors that Paceline raises on purpose."""

    def __str__(self) -> str:
        return without_password(super().__str__())


class UsageError(PacelineError, ValueError):
    """A mistake in a name, a setting, a space or a file."""


class RunError(PacelineError, RuntimeError):
    """Training or evaluation began and could not go on."""


class DivergedError(RunError):
    """Learning has produced a NaN or an infinity."""


class EnvError(RunError):
    """An environment failed. If it raised in a worker, the message holds its traceback."""


def without_password(text: object) -> str:
    """For whatever is shown or stored, and may hold a URL."""
    return re.sub(r"(://[^/:@\s]*:)[^/\s]*@", r"\1***@", str(text))


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    spellings = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def not_finite(array: str) -> DivergedError:
    return DivergedError(
        f"Learning diverged: {array} holds a NaN or an infinity. Try a lower learning_rate, and "
        "look for huge observations or rewards."
    )


def missing_extra(needed_by: str, extra: str) -> UsageError:
    """The error for a feature whose optional packages are not installed."""
    return UsageError(
        f"{needed_by} needs Paceline's {extra} extra. "
        f'In a clone of Paceline, run: pip install ".[{extra}]"'
    )
