"""A simulator's side of the conversation."""

import os
import ssl
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from paceline_client import spaces
from paceline_client.errors import Refused, RunOver
from paceline_client.link import Link

VERSION = 1

AgentId = str | int


class Step(NamedTuple):
    """What one agent has seen. Without a reward, it is the first step of an episode."""

    observation: Any
    reward: float | None = None
    terminated: bool = False
    truncated: bool = False
    mask: Any = None


class Client:
    """An action of None means that the agent's episode is over, and that it should start another.

    That is also the answer when the connection was lost. The next start then connects again.
    """

    def __init__(
        self,
        address: str | None,
        observation_space: Any,
        action_space: Any,
        *,
        masks: bool = False,
        evaluation: bool = False,
        max_episode_steps: int | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        patience: float = 60.0,
    ) -> None:
        """Connect.

        Args:
            address: "host:port" or "tls://host:port". None takes $PACELINE_ADDRESS, which
                `--launch` sets, and failing that 127.0.0.1:7000.
            masks: Whether each step comes with an action mask.
            evaluation: Get greedy actions, and teach the policy nothing.
            max_episode_steps: The longest that an episode lasts, which REINFORCE must know.
            token: The default is $PACELINE_TOKEN.
            tls: For a certificate that the system does not trust.
            patience: Seconds to keep trying a server that is not there.
        """
        self._address = address or os.environ.get("PACELINE_ADDRESS", "127.0.0.1:7000")
        self._tls, self._patience = tls, patience
        self._hello: dict[str, Any] = {
            "type": "hello",
            "version": VERSION,
            "observation_space": spaces.declare_observations(observation_space),
            "action_space": spaces.declare(action_space),
            "masks": masks,
            "evaluation": evaluation,
            "max_episode_steps": max_episode_steps,
            "token": token or os.environ.get("PACELINE_TOKEN", "").strip() or None,
        }
        self._write = spaces.observation_writer(self._hello["observation_space"])
        self._read = spaces.action_reader(self._hello["action_space"])
        self._metrics: dict[str, float] = {}
        # For each message that awaits its answer: its agents, and those of them that were sent.
        self._asked: deque[tuple[list[AgentId], list[AgentId]]] = deque()
        self._playing: set[AgentId] = set()
        self._orphans: set[AgentId] = set()  # whose episodes went with a connection
        self._link: Link | None = self._connect()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        self.close()
        return isinstance(error, RunOver)

    @property
    def is_connected(self) -> bool:
        """False from the loss of a connection until the next is made."""
        return self._link is not None

    def start(self, observation: Any, *, mask: Any = None) -> Any:
        """Begin an episode, and return the first action. It waits for a server that restarts."""
        while (action := self.exchange({0: Step(observation, mask=mask)})[0]) is None:
            pass
        return action

    def step(
        self,
        observation: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        *,
        mask: Any = None,
    ) -> Any:
        """Report what the last action led to, and return the next."""
        if reward is None:
            raise TypeError("reward must be a number. An episode begins with start().")
        return self.exchange({0: Step(observation, reward, terminated, truncated, mask)})[0]

    def exchange(self, steps: Mapping[Any, Step]) -> dict[Any, Any]:
        """`send`, and then wait for the answer."""
        if self._asked:
            raise RuntimeError("An earlier send() has not been received.")
        self.send(steps)
        actions = self.receive()
        assert actions is not None
        return actions

    def send(self, steps: Mapping[Any, Step]) -> None:
        """Send a step for each of some agents, without waiting. An id is a string or an integer."""
        if self._link is None:
            self._link = self._connect()
        everyone = list(steps)
        if self._orphans:
            steps = {a: s for a, s in steps.items() if a not in self._orphans or s[1] is None}
            self._orphans.difference_update(everyone)
        message = {"type": "steps", "steps": [self._as_data(*pair) for pair in steps.items()]}
        metrics, self._metrics = self._metrics, {}
        with suppress(OSError):  # `receive` finds out, after any last words of the server's
            self._link.send({**message, "metrics": metrics} if metrics else message)
        self._asked.append((everyone, list(steps)))

    def receive(self, timeout: float | None = None) -> dict[Any, Any] | None:
        """The actions for the oldest unanswered `send`, or None if `timeout` passes first."""
        if not self._asked:
            raise RuntimeError("Nothing has been sent.")
        (everyone, sent), chosen = self._asked[0], None
        actions: dict[Any, Any] = dict.fromkeys(everyone)
        if sent is not _LOST and self._link is not None:
            try:
                if (message := self._link.receive(timeout)) is None:
                    return None
                chosen = message["actions"]
            except OSError:
                self._lose_link()
            except (Refused, RunOver):
                self._lose_link()
                self._asked.clear()
                raise
        self._asked.popleft()
        if chosen is None:
            self._orphans.difference_update(everyone)  # they have been told
            return actions
        for agent, action in zip(sent, chosen, strict=True):
            if action is None:
                self._playing.discard(agent)
            else:
                self._playing.add(agent)
                actions[agent] = self._read(action)
        return actions

    def log(self, **metrics: float) -> None:
        """Numbers of your own for the run's reports. They go with the next step."""
        self._metrics.update({name: float(value) for name, value in metrics.items()})

    def close(self) -> None:
        if self._link is not None:
            self._link.close()
            self._link = None

    def _lose_link(self) -> None:
        self.close()
        self._orphans |= self._playing
        self._playing.clear()
        self._asked = deque((everyone, _LOST) for everyone, _ in self._asked)

    def _as_data(self, agent: AgentId, step: Step) -> dict[str, Any]:
        observation, reward, terminated, truncated, mask = step
        data: dict[str, Any] = {"agent": agent, "observation": self._write(observation)}
        if reward is None:
            data["first"] = True
        else:
            data["reward"] = float(reward)
        if terminated:
            data["terminated"] = True
        if truncated:
            data["truncated"] = True
        if mask is not None:
            data["mask"] = spaces.flat_mask(self._hello["action_space"], mask)
        return data

    def _connect(self) -> Link:
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            try:
                return self._greet(Link(self._address, self._tls, max(self._patience, 1)))
            except ssl.SSLCertVerificationError:
                raise
            except OSError as error:
                if time.monotonic() >= deadline:
                    raise ConnectionError(
                        f"No Paceline server at {self._address}: {error}"
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 1.0)

    def _greet(self, link: Link) -> Link:
        try:
            link.send(self._hello)
            link.receive()
        except BaseException:
            link.close()
            raise
        return link


_LOST: list[AgentId] = []  # stands for the agents of a message that will never be answered
