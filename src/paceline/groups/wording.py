"""How scores, errors and next steps are put to the user."""

import shlex
from collections.abc import Sequence

from paceline.core.errors import without_password
from paceline.core.statistics import bootstrap_interval, interquartile_mean
from paceline.envs.sources import is_code
from paceline.runs.config import Config
from paceline.runs.display import format_return


def describe_scores(scores: Sequence[float]) -> str:
    middle = format_return(interquartile_mean(scores))
    if len(scores) == 1:
        return f"{middle} from 1 seed, so with no interval"
    low, high = map(format_return, bootstrap_interval(scores))
    return f"{middle} (interquartile mean of {len(scores)} seeds; 95% interval {low} to {high})"


def command(words: str, path: object, config: Config) -> str:
    """A stored file never imports code, so a command that reads one names any again."""
    named = {" ": config.source.name, " --algo ": config.algorithm, " --encoder ": config.encoder}
    code = "".join(flag + shlex.quote(x) for flag, x in named.items() if x and is_code(x))
    return f"paceline {words} {shlex.quote(without_password(path))}{code}"


class Errors:
    """A traceback is shown whole the first time, and after that by its last line."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def worded(self, error: str) -> str:
        last_line = error.rstrip().rpartition("\n")[2]
        is_known = last_line in self._seen
        self._seen.add(last_line)
        return last_line if is_known else error
