"""What a run folder holds."""

from paceline.storage.location import Location

CONFIG, METRICS, EPISODES = "config.toml", "metrics.jsonl", "episodes.jsonl"
LATEST, BEST = "policy.safetensors", "best.safetensors"
# Their files are named by step. A checkpoint has its policy beside it.
CHECKPOINTS, POLICIES = "checkpoints", "policies"
CHECKPOINT_SUFFIX, POLICY_SUFFIX = ".npz", ".safetensors"


def by_step(folder: Location, suffix: str) -> dict[int, Location]:
    """Oldest first."""
    stems = (name.removesuffix(suffix) for name in folder.names() if name.endswith(suffix))
    found = {int(stem): folder / f"{stem}{suffix}" for stem in stems if stem.isdecimal()}
    return dict(sorted(found.items()))
