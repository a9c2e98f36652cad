"""What a run folder holds."""

import re

from paceline.storage.location import Location

LOG_FORMAT = 1
CONFIG, METRICS, EPISODES = "config.toml", "metrics.jsonl", "episodes.jsonl"
TENSORBOARD = "tensorboard"
LATEST, BEST = "policy.safetensors", "best.safetensors"
# Their files are named by step. A checkpoint has its policy beside it.
CHECKPOINTS, POLICIES = "checkpoints", "policies"
CHECKPOINT_SUFFIX, POLICY_SUFFIX = ".npz", ".safetensors"


def by_step(folder: Location, suffix: str) -> dict[int, Location]:
    """Oldest first."""
    stems = (name.removesuffix(suffix) for name in folder.names() if name.endswith(suffix))
    found = {int(stem): folder / f"{stem}{suffix}" for stem in stems if stem.isdecimal()}
    return dict(sorted(found.items()))


def seed_folder(group: Location, seed: int) -> Location:
    return group / f"seed-{seed}"


def by_seed(group: Location) -> dict[int, Location]:
    """The runs of a group, in order. Any other folder has none."""
    found = (re.fullmatch(r"seed-(0|[1-9][0-9]*)", name) for name in group.names())
    return {seed: seed_folder(group, seed) for seed in sorted(int(x[1]) for x in found if x)}
