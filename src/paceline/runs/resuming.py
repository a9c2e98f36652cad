"""What may differ between a run and its continuation, and what that does to it."""

import json
from pathlib import Path
from typing import Any

import jax
import msgspec

from paceline.core.errors import UsageError
from paceline.core.machine import processor, usable_cores
from paceline.core.schedules import Linear
from paceline.core.types import Spec
from paceline.runs.checkpoints import Header
from paceline.runs.config import Config
from paceline.runs.resolving import read_file, short_name
from paceline.storage.location import Location

# These say when to stop, what to record or how to use the machine, and not what is learned.
_MAY_CHANGE = {
    *("steps", "episodes", "stop_at", "time_limit"),
    *("report_every", "eval_episodes", "policy_every"),
    *("checkpoint_every", "checkpoint_interval", "keep_checkpoints"),
    *("workers", "threads", "realtime", "step_timeout", "max_crashes", "ray"),
}


def inherited(config_file: Location) -> dict[str, Any]:
    values = read_file(config_file)
    for name in ("preset", "time_limit"):  # a time limit is for one invocation
        values.pop(name, None)
    if isinstance(threads := values.get("threads"), int):
        values["threads"] = min(threads, usable_cores())
    return values


def conflicts(config: Config, earlier: dict[str, Any], may_change: set[str]) -> str:
    """The first few, in words."""
    now = msgspec.json.decode(msgspec.json.encode(config.as_data()))
    found = [
        f"{name} is {json.dumps(then)} in the run and {json.dumps(now[name])} now"
        for name, then in earlier.items()
        if name in now.keys() - may_change and _plain(name, then) != _plain(name, now[name])
    ]
    return "; ".join(found[:5])


def refuse_conflicts(config: Config, earlier: dict[str, Any]) -> None:
    if found := conflicts(config, earlier, _MAY_CHANGE):
        raise UsageError(
            f"The run cannot be resumed with other settings: {found}. "
            "To change them, start a new run with --from."
        )


def refuse_other_spaces(spec: Spec, header: Header) -> None:
    then = header.policy.spec()
    for name in ("observation_space", "action_space", "mask_source"):
        if getattr(then, name) != getattr(spec, name):
            raise UsageError(
                f"The run cannot be resumed: its {name} is {getattr(then, name)}, and the "
                f"environment's is now {getattr(spec, name)}."
            )


def machine(config: Config) -> dict[str, Any]:
    device = jax.devices()[0]
    kind = processor() if device.platform == "cpu" else device.device_kind
    return {"JAX release": jax.__version__, "processor": kind, "threads": config.run.threads}


def notes(config: Config, header: Header, lost: int, is_repeatable: bool) -> list[str]:
    """Each way in which the run will not be what it would have been without the break."""
    found, here = [], machine(config)
    changed = [
        f"{name} ({then} then, {here.get(name)} now)"
        for name, then in header.machine.items()
        if then != here.get(name)
    ]
    if changed and is_repeatable:
        found.append(f"The resume is not exact: it differs in {' and '.join(changed)}.")
    if lost and not is_repeatable:
        found.append(f"The {lost} episodes that were under way count as truncated.")
    elif lost:
        found.append(
            f"The resume is not exact: {lost} of the episodes under way could not be replayed, so "
            "they count as truncated and fresh ones begin. Replay needs a Gymnasium simulator, or "
            'metadata["replayable"] = True.'
        )
    if config.run.learners and "buffer_size" in config.agent.names():
        found.append("Each learner's replay was its own, so it is filled again before learning.")
    then, now = header.settings.get("steps"), config.as_data().get("steps")
    values = {name: getattr(config.agent, name) for name in config.agent.names()}
    moved = [name for name, x in values.items() if isinstance(x, Linear) and x.steps is None]
    if then != now and now and now > header.policy.origin.steps and moved:
        found.append(
            f"The run now has {now:,} steps, so the schedules of {', '.join(moved)} go on from "
            "where they would be in a run of that length."
        )
    return found


def _plain(name: str, value: Any) -> Any:
    """A file may have moved, or be named from another folder."""
    if name in ("actors", "learners"):  # their number may change, but not the kind of run
        return bool(value)
    if name in ("algo", "encoder") and value:
        return short_name(value)
    return Path(value).name if name == "env" and ".py:" in value else value
