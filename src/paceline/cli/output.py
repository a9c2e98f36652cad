"""Keeping standard output for results."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def json_lines(enabled: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that prints an object, if `enabled`.

    Whatever else is written to standard output from here on, by an environment's C library too,
    goes to standard error. That lasts until the process ends, when such libraries flush.
    """
    if not enabled:
        yield lambda values: None
        return
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)
        yield lambda values: print(json.dumps(values), file=results, flush=True)
