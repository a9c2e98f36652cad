"""Finding an environment's action mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gymnasium.spaces import Dict

from paceline.core import actions
from paceline.core.errors import UsageError
from paceline.core.types import MaskSource, Spec

KEY = "action_mask"
METHOD = "action_masks"
PLACES: dict[MaskSource, str] = {
    "info": f'info["{KEY}"]',
    "observation": f'observation["{KEY}"]',
    "method": f"{METHOD}()",
    "message": "the mask of each step that a client sends",
}


def with_mask_source(spec: Spec, reset_info: Mapping[str, Any], has_method: bool) -> Spec:
    space = spec.observation_space
    offered: dict[MaskSource, bool] = {
        "info": KEY in reset_info,
        "observation": isinstance(space, Dict) and KEY in space.keys(),  # noqa: SIM118
        "method": has_method,
    }
    source = next((place for place in offered if offered[place]), None)
    return replace(spec, mask_source=source) if actions.choice_counts(spec.action_space) else spec


def refuse_late_mask(spec: Spec) -> None:
    """For a mask that turns up in a step's info, where it would be ignored."""
    if spec.mask_source is None and actions.choice_counts(spec.action_space):
        raise UsageError(
            f"step() gives {PLACES['info']} but reset() does not, so the first action of an "
            "episode could not be masked. Give it in both."
        )


def missing_mask() -> UsageError:
    return UsageError(f"The environment gave {PLACES['info']} at first, but not on every step.")
