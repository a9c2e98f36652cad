"""The commands of one RELAAX agent, carried out on a lane."""

import ast
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from gymnasium.spaces import Box, Discrete

from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs.batch import checked_spec
from paceline.server import declared, limits
from paceline.server.conversation import Host
from paceline.server.hub import Session
from paceline.server.limits import Refused
from paceline.server.relaax_codec import Picture
from paceline.server.schema import Name, Number, Schema, explain

type Respond = Callable[[dict[str, Any]], None]

_COMMANDS = ("init", "update", "reset", "update_metrics")
_FLAGS = {"True": True, "False": False}  # how NumPy 1's booleans arrive


def configured_spec(observations: Any, actions: Any) -> Spec:
    """RELAAX clients declare no spaces, so the config does."""
    space = declared.observation_space(observations)
    if isinstance(space, Box) and not space.low.size:  # a bandit's state, which stands for a 0
        space = Box(-np.inf, np.inf, (1,))
    return checked_spec(space, declared.action_space(actions), None)


def check_suits(spec: Spec) -> None:
    fits = isinstance(spec.observation_space, Box) and not spec.mask_source
    if not (fits and isinstance(spec.action_space, Box | Discrete)):
        raise UsageError("RELAAX clients take a box of observations, and discrete or box actions.")


class RelaaxAgent:
    def __init__(self, host: Host, spec: Spec) -> None:
        self._host, self._spec, self._schema = host, spec, Schema(spec)
        self._session: Session | None = None
        self._state: bytes | None = None

    def command(self, request: dict[str, Any], respond: Respond) -> None:
        name = request.get("command")
        try:
            if not isinstance(name, str) or name not in _COMMANDS:
                raise Refused("unknown command")
            if name == "init":
                self.close()
                self._session = self._host.admit(self._spec).session(_flag(request, "exploit"))
                respond({"response": "ready"})
            elif self._session is None:
                raise Refused("command: init must come first.")
            elif name == "update":
                self._update(self._session, request, respond)
            elif name == "reset":
                self._session.abandon_episodes()
                respond({"response": "done"})
            else:
                self._host.note(_scalars(request.get("data")))
                respond({"response": "done"})
        except Refused as problem:
            # Its training loop takes any error for a lost connection, and shows it to nobody.
            self._host.log(f"Refused a RELAAX command: {problem}")
            respond({"response": "error", "message": str(problem)})

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def _update(self, session: Session, request: dict[str, Any], respond: Respond) -> None:
        if missing := {"reward", "state", "terminal"} - request.keys():
            raise Refused(f"{min(missing)} is missing.")
        reward, ends = request["reward"], _flag(request, "terminal")
        first = reward is None or not session.lanes
        if ends and not session.lanes:
            raise Refused("terminal: no episode is under way.")
        if request["state"] is not None or not ends:
            self._state = self._packed(request["state"])
        # The protocol has no truncation, so an ending on the last allowed step is taken for one.
        lengths = session.hub.stream.lengths
        at_limit = any(lengths[lane] + 1 == session.limit for lane in session.lanes.values())
        cut = (at_limit or _flag(request, "truncated")) and request["state"] is not None
        fields: dict[str, Any] = {"first": True}
        if ends or not first:
            fields = {"reward": _number("reward", reward or 0), "truncated": ends and cut}
            fields["terminated"] = ends and not cut
        step = self._step(fields)
        if step.first:  # some samples start again without ending the episode
            session.abandon_episodes()

        def answer(chosen: list[Any]) -> None:
            if chosen[0] is None and not ends:  # the limit cut it off, but the client plays on
                self.command(request | {"reward": None}, respond)
            elif isinstance(chosen[0], list | float):
                respond({"response": "action", "data": np.array(chosen[0], np.float32)})
            else:
                respond({"response": "action", "data": chosen[0]})

        session.submit([step], answer)

    def _step(self, fields: dict[str, Any]) -> Any:
        step = self._schema.step_type(self._state, **fields)
        try:
            self._schema.check([step])
        except Refused as problem:
            raise Refused(str(problem).replace("steps[0].observation", "state")) from None
        return step

    def _packed(self, state: Any) -> bytes:
        space = self._spec.observation_space
        assert isinstance(space, Box)
        dtype = np.dtype(space.dtype)
        if isinstance(state, Picture):
            state = state.pixels / 255 if dtype.kind == "f" else state.pixels
        try:
            if isinstance(state, str) and len(state) < 4096:  # a tuple arrives as it is printed
                state = ast.literal_eval(state)
            if state is None:
                raise ValueError
            values = np.asarray(state, float)
        except ValueError, TypeError, SyntaxError, OverflowError, RecursionError, MemoryError:
            raise Refused("state must be an array of numbers.") from None
        if not values.size and space.shape == (1,):
            values = np.zeros(1)
        if values.squeeze().shape != space.low.squeeze().shape:
            raise Refused(f"state has shape {values.shape}, but its space is {space}.")
        with np.errstate(all="ignore"):
            stored = values.astype(dtype.newbyteorder("<"))
        if dtype.kind != "f" and (stored != values).any():
            raise Refused(f"state holds values that do not fit {dtype}.")
        return stored.tobytes()


def _flag(request: dict[str, Any], name: str) -> bool:
    value = request.get(name, False)
    value = _FLAGS.get(value, value) if isinstance(value, str) else value
    if not (isinstance(value, int) and value in (0, 1)):
        raise Refused(f"{name} must be true or false.")
    return bool(value)


def _number(name: str, value: Any) -> float:
    """NumPy's narrow scalars arrive as text."""
    try:
        return msgspec.convert(float(value), Number)
    except ValueError, TypeError, OverflowError:
        raise Refused(f"{name} must be a finite number within {limits.MAGNITUDE:g}.") from None


class _Metric(msgspec.Struct):
    method: str
    name: Name
    y: Any


def _scalars(data: Any) -> dict[str, float]:
    """Histograms are not kept."""
    try:
        metrics = msgspec.convert(data, list[_Metric])
    except msgspec.ValidationError as error:
        raise Refused(f"data: {explain(error)}") from None
    return {each.name: _number("y", each.y) for each in metrics if each.method == "scalar"}
