"""The names of an exported policy's inputs and outputs, which deployments rely on."""

from gymnasium import Space

from paceline.core import spaces

MASK = "mask"
FIRST = "first"
MEMORY = "memory"
NEXT = "next_"  # before a memory's name: the output that is its input on the next step


def leaf_names(root: str, space: Space) -> list[str]:
    """Such as `observation.arm.0`, for each leaf."""
    paths = [path for path, _ in spaces.leaves(space)]
    names = [".".join(map(str, (root, *path))) for path in paths]
    # Keys that hold dots can make two names alike.
    return names if len(set(names)) == len(names) else [spaces.label(root, path) for path in paths]
