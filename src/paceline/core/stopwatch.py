"""Adding up the time that one kind of work takes."""

from time import perf_counter


class Stopwatch:
    """Runs inside each `with` block. Blocks must not nest."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __enter__(self) -> None:
        self._started = perf_counter()

    def __exit__(self, *failure: object) -> None:
        self.seconds += perf_counter() - self._started
