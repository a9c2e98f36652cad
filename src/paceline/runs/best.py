"""Keeping the best policy, for less than a tenth of the run's time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec

from paceline.core.errors import UsageError
from paceline.core.stop import Abandoned
from paceline.loops.episodes import Played
from paceline.policy import storage
from paceline.policy.policy import Policy
from paceline.runs.examiner import Examiner
from paceline.storage.location import Location

_SHARE = 0.08  # the rest is for a stretch of work that overruns


class Marks(NamedTuple):
    score: float | None  # in an examination
    training_return: float | None

    def reach(self, earlier: Marks) -> bool:
        """By the first kind of mark that both have. With none in common, any mark will do."""
        pairs = (pair for pair in zip(self, earlier, strict=True) if None not in pair)
        for ours, theirs in pairs:
            return (ours or 0) >= (theirs or 0)
        return self != _UNMARKED or earlier == _UNMARKED


_UNMARKED = Marks(None, None)


class _Examination(NamedTuple):
    policy: Policy
    training_return: float | None
    playing: Iterator[Played | None]
    spent_before: float


class Best:
    """By an examiner's episodes. Until a policy has played those, the last is taken for the best.

    Training returns lag behind the policy and include its exploring, so their peak often marks a
    poor one. They choose only if `by_training`, and between a policy that played and one that had
    no time to.
    """

    def __init__(
        self,
        location: Location,
        examiner: Examiner | None,
        started: float,
        warn: Callable[[str], None],
        by_training: bool = False,
    ) -> None:
        self._location, self._examiner, self._warn = location, examiner, warn
        self._started, self.seconds, self._by_training = started, 0.0, by_training
        self._marks, self._kept_steps, self._judged_steps = _UNMARKED, -1, -1
        with suppress(UsageError):  # from the file, as it may be newer than the checkpoint
            origin = storage.read(location)[0].origin
            self._marks = Marks(origin.score, origin.training_return)
            self._kept_steps = self._judged_steps = origin.steps
        self._cost: float | None = None  # of an examination
        self._under_way: _Examination | None = None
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
                self._play_stretch(self._under_way)

    def finish(self, policy: Policy, recent_return: float | None, is_hurried: bool) -> None:
        self._under_way = None
        if is_hurried and self._marks.score is not None:
            return  # the run may go on, and later policies must then beat this score
        if self._examiner and not is_hurried and self._allowance >= (self._cost or math.inf):
            self._take_up(lambda: policy, recent_return)
            self.work()
        # Better policies often play longer, so there may only have been time for poor ones.
        if self._judged_steps != policy.origin.steps:
            self._consider(lambda: policy, Marks(None, recent_return))

    @property
    def verdict(self) -> str:
        score, training_return = self._marks
        if score is not None:
            reason = f"its greedy episodes averaged {score:.4g}"
        elif not self._by_training:
            reason = "it is the last, as none played greedy episodes"
        elif training_return is not None:
            reason = f"training episodes averaged {training_return:.4g}"
        else:
            reason = "there was nothing to judge by"
        return f"The best policy is from step {self._kept_steps:,}: {reason}."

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
                playing = self._examiner.examining(policy := make())
                self._under_way = _Examination(policy, recent_return, playing, self.seconds)
            elif self._by_training and recent_return is not None:
                self._consider(make, Marks(None, recent_return))

    def _play_stretch(self, examination: _Examination) -> None:
        try:
            played = next(examination.playing)
        except Abandoned:
            self._under_way = None
        except Exception as error:  # training may be unharmed, as when only one copy can exist
            self._warn(f"No more candidates for the best policy will play. One failed: {error}")
            self.close()
            self._under_way, self._examiner, self._cost = None, None, 0.0
        else:
            if played is not None:
                score, steps = float(played.returns.mean()), examination.policy.origin.steps
                self._news = {"eval_return_mean": score, "eval_steps": steps}
                self._under_way, self._judged_steps = None, steps
                self._cost = self.seconds - examination.spent_before
                marks = Marks(score, examination.training_return)
                self._consider(lambda: examination.policy, marks)

    def _consider(self, make: Callable[[], Policy], marks: Marks) -> None:
        is_stand_in = self._marks.score is None and not self._by_training
        if is_stand_in or marks.reach(self._marks):
            policy = make()
            origin = msgspec.structs.replace(policy.origin, **marks._asdict())
            storage.write(self._location, policy.learner, policy.state, policy.clock, origin)
            self._marks, self._kept_steps = marks, origin.steps
