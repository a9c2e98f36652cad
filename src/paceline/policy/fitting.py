"""Whether a policy suits an environment."""

from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box

from paceline.core import spaces
from paceline.core.errors import UsageError
from paceline.core.types import Spec
from paceline.envs import masks


def check_spaces(trained: Spec, offered: Spec) -> None:
    for kind, ours, theirs, fits in (
        ("observation", trained.observation_space, offered.observation_space, _same_layout),
        ("action", trained.action_space, offered.action_space, lambda a, b: a == b),
    ):
        if not fits(ours, theirs):
            here, there = dict(spaces.leaves(ours)), dict(spaces.leaves(theirs))
            odd = (x for x in here.keys() & there.keys() if x and not fits(here[x], there[x]))
            if path := min(odd, default=(), key=str):
                ours, theirs = here[path], there[path]
            raise UsageError(
                f"The policy's {kind} space{spaces.label(' at ' * bool(path), path)} is {ours}, "
                f"but this environment's is {theirs}."
            )


def check_masks(trained: Spec, offered: Spec) -> None:
    if trained.mask_source and not offered.mask_source:
        raise UsageError(
            f"The policy was trained with the mask from {masks.PLACES[trained.mask_source]}, "
            "and this environment gives none."
        )


def _same_layout(ours: Space, theirs: Space) -> bool:
    """The bounds of an observation may differ, as they do between variants of a task."""

    def layout(space: Space) -> list[Any]:
        return [
            (path, (leaf.shape, spaces.stored_dtype(leaf)) if isinstance(leaf, Box) else leaf)
            for path, leaf in spaces.leaves(space)
        ]

    return layout(ours) == layout(theirs)
