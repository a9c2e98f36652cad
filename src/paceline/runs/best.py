"""Keeping the best policy, for less than a tenth of the run's time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from paceline.core.errors import UsageError
from paceline.core.stop import Abandoned
from paceline.loops.episodes import Played
from paceline.policy import storage
from paceline.policy.policy import Policy
from paceline.runs.examiner import Examiner
from paceline.storage.location import Location

_SHARE = 0.08  # the rest is for a stretch of work that overruns


class Best:
    """By an examiner's episodes, or without one by those of training."""

    def __init__(
        self,
        location: Location,
        examiner: Examiner | None,
        started: float,
        warn: Callable[[str], None],
    ) -> None:
        self._location, self._examiner, self._warn = location, examiner, warn
        self._started, self.seconds = started, 0.0
        self._score = -math.inf
        with suppress(UsageError):  # from the file, as it may be newer than the checkpoint
            score = storage.read(location)[0].origin.score
            self._score = -math.inf if score is None else score
        self._cost: float | None = None  # of an examination
        self._under_way: tuple[Policy, Iterator[Played | None], float] | None = None
        self._news: dict[str, Any] = {}

    def offer(self, policy: Callable[[], Policy], recent_return: float | None) -> bool:
        """Returns whether there was time to take the offer up."""
        if self._cost is None:  # opening and compiling, guessed from what those took for training
            self._cost = (time.perf_counter() - self._started) / 4 if self._examiner else 0.0
        # Twice, so that there is always time left to try the last policy.
        if self._under_way or self._allowance < 2 * self._cost:
            return False
        self._take_up(policy, recent_return)
        return True

    def work(self) -> None:
        while self._under_way and self._allowance > 0:
            with self._timed():
                self._play_stretch(*self._under_way)

    def finish(self, policy: Policy, recent_return: float | None, is_hurried: bool) -> None:
        """If no policy could be judged, the last stands as the best."""
        self._under_way = None
        if not self._examiner or (not is_hurried and self._allowance >= (self._cost or math.inf)):
            self._take_up(lambda: policy, recent_return)
            self.work()
        if self._score == -math.inf:
            policy.save(self._location)

    def take_news(self) -> dict[str, Any]:
        news, self._news = self._news, {}
        return news

    def close(self) -> None:
        if self._examiner:
            self._examiner.close()

    @property
    def _allowance(self) -> float:
        return _SHARE * (time.perf_counter() - self._started) - self.seconds

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def _take_up(self, make: Callable[[], Policy], recent_return: float | None) -> None:
        with self._timed():
            if self._examiner:
                policy = make()
                self._under_way = policy, self._examiner.examining(policy), self.seconds
            elif recent_return is not None and recent_return >= self._score:
                self._keep(make(), recent_return)

    def _play_stretch(self, policy: Policy, playing: Iterator[Played | None], spent: float) -> None:
        try:
            played = next(playing)
        except Abandoned:
            self._under_way = None
        except Exception as error:  # training may be unharmed, as when only one copy can exist
            self._warn(f"The best policy now goes by training returns. Evaluating failed: {error}")
            self.close()
            self._under_way, self._examiner, self._cost = None, None, 0.0
        else:
            if played is not None:
                score = float(played.returns.mean())
                self._news = {"eval_return_mean": score, "eval_steps": policy.origin.steps}
                self._under_way, self._cost = None, self.seconds - spent
                if score >= self._score:
                    self._keep(policy, score)

    def _keep(self, policy: Policy, score: float) -> None:
        origin = msgspec.structs.replace(policy.origin, score=score)
        storage.write(self._location, policy.learner, policy.state, policy.clock, origin)
        self._score = score
