"""Gathers the steps that have arrived from all clients, and answers them in one batch."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paceline.core import spaces
from paceline.core.errors import UsageError, not_finite
from paceline.server import limits
from paceline.server.limits import Refused
from paceline.streams.actor import Arrivals
from paceline.streams.stream import Stream

# Takes an action for each step of a message, with None where the episode has ended.
type Answer = Callable[[list[Any]], None]

_QUICK_SECONDS = 2e-4
_give_way = getattr(os, "sched_yield", lambda: None)


class Session:
    """The agents of one client. It has one message at a time in the hub."""

    def __init__(self, hub: Hub, greedy: bool, limit: int | None) -> None:
        self.hub, self.greedy, self.limit = hub, greedy, limit
        self.lanes: dict[Any, int] = {}
        self.is_waiting = self.is_closed = False

    def submit(self, steps: list[Any], answer: Answer) -> None:
        """`steps` have passed `Schema.check`. If one is out of order, none is used."""
        stream, lanes, starting = self.hub.stream, self.lanes, []
        if len(steps) > 1 and len({step.agent for step in steps}) < len(steps):
            raise Refused("steps: an agent may have only one step in a message.")
        for number, step in enumerate(steps):
            if step.first == (step.agent in lanes):
                state = "in an episode already" if step.first else "not in an episode"
                raise Refused(f"steps[{number}].first: agent {step.agent!r} is {state}.")
            if step.first:
                starting.append(step.agent)
        if starting and stream.open_lanes + len(starting) > limits.LANES:
            raise Refused(f"steps: at most {limits.LANES} agents may be in an episode at a time.")
        try:
            for agent in starting:
                lanes[agent] = stream.open()
        except UsageError as error:
            raise Refused(str(error)) from None
        self.is_waiting = True
        self.hub.enqueue(Request(self, steps, answer))

    def abandon_episodes(self) -> None:
        while self.lanes:
            self.hub.stream.abandon(self.lanes.popitem()[1])

    def close(self) -> None:
        """Steps that were accepted are still used."""
        self.is_closed = True
        if not self.is_waiting:
            self.abandon_episodes()


class Request(NamedTuple):
    session: Session
    steps: list[Any]
    answer: Answer


class Hub:
    def __init__(self, stream: Stream, only_plays: bool) -> None:
        self.stream, self._only_plays = stream, only_plays
        self.failure: BaseException | None = None
        self._requests: list[Request] = []
        self._is_alert = self._clients_are_quick = False
        self._answered_at = 0.0
        self._action_leaves = [leaf for _, leaf in spaces.leaves(stream.spec.action_space)]

    def session(self, greedy: bool, limit: int | None = None) -> Session:
        """Its episodes are cut off at its own limit or at the run's, whichever is sooner."""
        limit = min(filter(None, (limit, self.stream.spec.episode_limit)), default=None)
        return Session(self, greedy or self._only_plays, limit)

    def enqueue(self, request: Request) -> None:
        self._requests.append(request)
        if not self._is_alert:
            self._is_alert = True
            asyncio.get_running_loop().call_soon(self._watch)

    def _watch(self) -> None:
        """Runs on each turn of the loop, after every socket that was ready has been read.

        Waking a process takes as long as choosing an action, so for quick clients it stays up.
        """
        if self._requests:
            self._clients_are_quick = time.perf_counter() - self._answered_at < _QUICK_SECONDS
            self._answer_all()
            self._answered_at = time.perf_counter()
        expects_more = time.perf_counter() - self._answered_at < _QUICK_SECONDS
        self._is_alert = bool(self._requests) or (self._clients_are_quick and expects_more)
        if self._is_alert:
            _give_way()
            asyncio.get_running_loop().call_soon(self._watch)

    def _answer_all(self) -> None:
        requests, self._requests = self._requests, []
        answers: list[tuple[Request, list[Any]]] = []
        try:
            for greedy in (False, True):
                if group := [each for each in requests if each.session.greedy == greedy]:
                    answers += self._step(group, greedy)
        except Exception as error:  # asyncio would only log it
            self.failure = error
        if self.failure or self.stream.wants_pause:
            asyncio.get_running_loop().stop()
        # Only now, as an answer may let in a client's next message, which can open a lane.
        for (session, _, answer), actions in answers:
            session.is_waiting = False
            if session.is_closed:
                session.abandon_episodes()
            else:
                answer(actions)

    def _step(self, requests: list[Request], greedy: bool) -> list[tuple[Request, list[Any]]]:
        stream, rows = self.stream, []
        for session, steps, _ in requests:
            lengths, limit = stream.lengths, session.limit
            for step in steps:
                lane, first = session.lanes[step.agent], step.first
                last = (
                    step.terminated or step.truncated or (not first and lengths[lane] + 1 == limit)
                )
                if last:
                    del session.lanes[step.agent]
                reward = step.reward or 0.0
                rows.append(
                    (lane, step.observation, reward, first, last, step.terminated, step.mask)
                )

        actions: list[Any] = []
        if rows:
            lanes, observations, *rest = zip(*rows, strict=True)
            arrivals = Arrivals(list(lanes), list(zip(*observations, strict=True)), *rest)
            chosen = self._as_data(stream.step(arrivals, greedy))
            actions = [None if last else a for a, last in zip(chosen, arrivals.last, strict=True)]
        answers, start = [], 0
        for request in requests:
            answers.append((request, actions[start : start + len(request.steps)]))
            start += len(request.steps)
        return answers

    def _as_data(self, chosen: list[np.ndarray]) -> list[Any]:
        space = self.stream.spec.action_space
        parts = []
        for leaf, values in zip(self._action_leaves, chosen, strict=True):
            # Weights can go bad an update before the loss shows it, and a robot would obey.
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise not_finite("an action")
            parts.append(
                (values if np.dtype(leaf.dtype).kind == "f" else values.astype(int)).tolist()
            )
        if isinstance(space, spaces.Leaf):
            return parts[0]
        return [spaces.assemble(space, values) for values in zip(*parts, strict=True)]
