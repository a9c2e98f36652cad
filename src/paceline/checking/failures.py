"""Turning what stopped a check into a finding."""

import traceback
from pathlib import Path

import jax

import paceline
from paceline.checking.deadline import Deadline
from paceline.checking.report import Report
from paceline.core.errors import UsageError

_OWN_CODE = str(Path(paceline.__file__).parent)
_NEW_API = (
    "Subclass gymnasium.Env. Return (observation, info) from reset(self, *, seed=None, "
    "options=None), and (observation, reward, terminated, truncated, info) from step(). The old "
    "Gym API's `done` becomes `truncated` at a time limit, and `terminated` otherwise."
)
_JAX_API = "Return (state, observation, reward, terminated, truncated) from a JAX environment."
_ANY_ACTION = "See the traceback. It must cope with every action that its space and mask allow."
_TRACEABLE = "It is compiled, so use jax.numpy for NumPy, and jnp.where for an `if` on a value."
# For training's refusals, by a phrase of theirs.
_BY_PHRASE = {
    "Gymnasium's interface": ("api", _NEW_API),
    "gymnasium.Env": ("api", _NEW_API),
    "mask": ("mask", "Give one flag for each choice, from reset() and from every step()."),
    "The reward": ("api", "Return a float as the reward."),
    "space": ("space", "Declare supported spaces, and make observations match them."),
}


def report_exception(error: Exception, report: Report) -> None:
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    is_one_short = "(expected 5, got 4)" in str(error) and ".step(" in (innermost.line or "")
    if is_one_short and innermost.filename.startswith(_OWN_CODE):
        report.error("api", "step() returned four values.", _JAX_API)
    elif is_one_short:  # a wrapper met it before training's code could
        report.error("api", "step() returned four values, as in the old Gym API.", _NEW_API)
    elif isinstance(error, UsageError):
        known = (finding for phrase, finding in _BY_PHRASE.items() if phrase in str(error))
        kind, cure = next(known, ("refused", "Change that, since training refuses it too."))
        report.error(kind, str(error).partition(" Paceline needs")[0], cure)
    else:
        summary = str(error).partition("\n")[0]
        report.error(
            "exception",
            f"The environment raised {type(error).__name__}: {summary}",
            _TRACEABLE if isinstance(error, jax.errors.JAXTypeError) else _ANY_ACTION,
            _their_traceback(error),
        )


def report_timeout(error: BaseException, deadline: Deadline, report: Report) -> None:
    if (stalled := deadline.stalled_seconds) > deadline.seconds / 2:
        report.error(
            "hang",
            f"The environment did not answer for {stalled:.3g} seconds.",
            "See where it waits, below. If it is only slow, raise --time-limit.",
            _their_traceback(error),
        )
    else:
        report.warn(
            "unfinished",
            f"Some checks were not done within {deadline.seconds:g} seconds.",
            "Raise --time-limit.",
        )


def _their_traceback(error: BaseException) -> str:
    """The innermost frames that are not Paceline's."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_OWN_CODE)]
    return "".join(traceback.format_list((theirs or frames)[-8:])).rstrip()
