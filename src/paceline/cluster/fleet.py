"""The run's Ray actors: calling them, and replacing those that die or hang."""

import pickle
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import ray

import paceline
from paceline.cluster import shipping
from paceline.core import pickling
from paceline.core.errors import EnvError, PacelineError, RunError, UsageError
from paceline.envs.worker_handle import Patience

# A member with more to do answers None after about this long, so silence means trouble.
ANSWER_WITHIN_SECONDS = 1.0
_SECONDS_FOR_LATECOMERS = 30
_INLINE_BYTES = 100_000  # Ray sends no more within a call


class _Host:
    """What Ray runs. An error is returned as text, since its class may be a user's."""

    def ping(self) -> str:
        return paceline.__version__

    def start(self, modules: dict[str, shipping.Code], recipe: bytes) -> Any:
        def build() -> None:
            # Ray leaves GPUs visible to all, and JAX would claim most of one in each member.
            jax.config.update("jax_platforms", "cpu")
            sys.meta_path.insert(0, shipping.Shipped(modules))
            self._worker = pickle.loads(recipe)()

        return _guarded(build)

    def work(self, *order: Any) -> Any:
        return _guarded(self._worker.work, *order)


def _guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except PacelineError as error:
        return error
    except Exception:
        return EnvError(f"An error was raised on the cluster:\n\n{traceback.format_exc().rstrip()}")


@dataclass
class Member:
    slot: int
    handle: Any
    call: Any  # the answer that is awaited, if any
    called_at: float
    failures: int  # in a row, in this slot
    is_placed: bool = False
    is_ready: bool = False


class Fleet:
    """`recruit(slot, generation)` gives what builds a member. That must have a `work` method."""

    def __init__(
        self,
        count: int,
        recruit: Callable[[int, int], Callable[[], Any]],
        patience: Patience,
        budget: int,
        say: Callable[[str], None],
    ) -> None:
        self._recruit, self._patience, self._budget, self._say = recruit, patience, budget, say
        self._modules = ray.put(shipping.own_modules())
        self._kind: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Host)
        self.replaced, self._has_delivered = 0, False
        self._usual_seconds = 0.0
        self.members = [self._hire(slot, 0) for slot in range(count)]

    @property
    def ready(self) -> list[Member]:
        return [member for member in self.members if member.is_ready]

    def is_expected(self, member: Member) -> bool:
        """Whether it is at work, and not so late that the others should go on without it."""
        allowed = 2 * ANSWER_WITHIN_SECONDS + 3 * self._usual_seconds
        is_busy = member.is_ready and member.call is not None
        return is_busy and time.monotonic() - member.called_at < allowed

    def gauges(self) -> dict[str, Any]:
        return {"members": len(self.ready), "replaced_members": self.replaced}

    def muster(self, is_wanted: Callable[[], bool]) -> None:
        """Wait until all are ready, or some are and the rest have found no room for a while."""
        deadline, has_said = time.monotonic() + _SECONDS_FOR_LATECOMERS, False
        while len(self.ready) < len(self.members) and is_wanted():
            self.wait(0.1)
            placed = sum(member.is_placed for member in self.members)
            if time.monotonic() > deadline and placed == len(self.ready) < len(self.members):
                if not has_said:
                    self._say(
                        f"The cluster has free CPUs for {placed} of {len(self.members)}. "
                        "The others will join when there is room."
                    )
                has_said = True
                if placed:
                    return

    def call(self, member: Member, *order: Any) -> None:
        member.call, member.called_at = member.handle.work.remote(*order), time.monotonic()

    def wait(self, seconds: float) -> list[tuple[Member, Any]]:
        """The answers that have come, as soon as there is one."""
        calls = {member.call: member for member in self.members if member.call is not None}
        done = ray.wait(list(calls), timeout=seconds)[0] if calls else []
        if done and len(calls) > 1:
            done = ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]
        answers = [(calls[call], self._take(calls[call])) for call in done]
        for member in self.members:
            self._check_alive(member)
        return [(member, answer) for member, answer in answers if answer is not None]

    def close(self) -> None:
        for member in self.members:
            ray.kill(member.handle)

    def _hire(self, slot: int, failures: int) -> Member:
        handle = self._kind.remote()
        return Member(slot, handle, handle.ping.remote(), time.monotonic(), failures)

    def _take(self, member: Member) -> Any:
        call, member.call = member.call, None
        try:
            answer = ray.get(call)
        except ray.exceptions.RayError as error:
            answer = RunError(f"Its process or its machine was lost.\n{error}")
        seconds = time.monotonic() - member.called_at
        if isinstance(answer, PacelineError):
            self._replace(member, answer)
        elif not member.is_placed:
            self._brief(member, answer)
        elif not member.is_ready:
            member.is_ready = True
        else:
            self._usual_seconds = max(0.9 * self._usual_seconds, seconds)
            self._patience.slowest = max(self._patience.slowest, seconds)
            self._patience.has_stepped = True
            if answer is None:
                self.call(member)
            else:
                member.failures, self._has_delivered = 0, True
            return answer
        return None

    def _brief(self, member: Member, version: str) -> None:
        """Only now that it has a place, so that it starts from the newest weights."""
        if version != paceline.__version__:
            raise UsageError(f"The cluster has Paceline {version}, not {paceline.__version__}.")
        try:
            recipe = pickling.dumps(self._recruit(member.slot, self.replaced))
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(f"The run cannot be sent to the cluster: {error}.") from None
        member.call = member.handle.start.remote(self._modules, recipe)
        member.is_placed, member.called_at = True, time.monotonic()

    def _check_alive(self, member: Member) -> None:
        if member.call is None or not member.is_placed:
            return
        waited = time.monotonic() - member.called_at
        allowed = self._patience.seconds(1, member.is_ready) + 2 * ANSWER_WITHIN_SECONDS
        # This process may have been the one that was busy.
        if waited > allowed and not ray.wait([member.call], timeout=0.1)[0]:
            problem = f"It hung for {waited:.0f} s. If it is only slow, raise step_timeout."
            self._replace(member, RunError(problem))

    def _replace(self, member: Member, error: PacelineError) -> None:
        never_worked = isinstance(error, EnvError) and not self._has_delivered
        if isinstance(error, UsageError) or never_worked:
            raise error
        name = f"Member {member.slot} of the cluster"
        if member.failures >= self._budget:
            raise RunError(f"{name} failed {member.failures + 1} times in a row. {error}")
        self._say(f"{name} is being replaced. {error}")
        ray.kill(member.handle)
        self.replaced += 1
        self.members[member.slot] = self._hire(member.slot, member.failures + 1)


def sendable(arrays: Any, size: int) -> Any:
    """What is large goes to the object store once, however many members then fetch it."""
    return ray.put(arrays) if size > _INLINE_BYTES else arrays
