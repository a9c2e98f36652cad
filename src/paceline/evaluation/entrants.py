"""What is to be played: one policy, or one for each seed of a group."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paceline.core.errors import UsageError
from paceline.policy import storage
from paceline.policy.loading import find, load
from paceline.policy.policy import Policy
from paceline.policy.storage import Origin
from paceline.runs.outcome import Run
from paceline.storage import names
from paceline.storage.location import Location


@dataclass(frozen=True)
class Group:
    policies: dict[int, Policy]
    missing: dict[int, str]

    @property
    def origin(self) -> Origin:
        """Its runs differ only in their seeds."""
        return next(iter(self.policies.values())).origin


type Entrant = Policy | Group
type Playable = Entrant | Run | str | Path


def enter(
    run: Playable,
    checkpoint: str | int | None = None,
    agent: Any = None,
    encoder: Any = None,
    is_compared: bool = False,
) -> Entrant:
    """Of two runs that are compared, only one that was trained with the user's code is given it."""

    def opened(path: str | Path) -> Policy:
        own_agent, own_encoder = agent, encoder
        if is_compared and (agent or encoder):
            origin = storage.read(find(path, checkpoint))[0].origin
            own_agent = agent if origin.custom_algorithm else None
            own_encoder = encoder if origin.encoder else None
        return load(path, checkpoint=checkpoint, agent=own_agent, encoder=own_encoder)

    if not isinstance(run, str | Path):
        if checkpoint is not None:
            raise UsageError("checkpoint picks from a run folder, and this policy is open already.")
        return run.policy if isinstance(run, Run) else run
    location = Location.of(run)
    folders = {} if (location / names.LATEST).is_file() else names.by_seed(location)
    if not folders:
        return opened(run)
    group = Group({}, {})
    for seed, folder in folders.items():
        try:
            group.policies[seed] = opened(folder.for_users)
        except UsageError as error:
            group.missing[seed] = str(error)
    if not group.policies:
        raise UsageError(f"No seed of {location} can be played. {group.missing[min(folders)]}")
    for seed, reason in group.missing.items():
        warnings.warn(f"Seed {seed} is left out of the scores. {reason}", stacklevel=2)
    return group


def check_pairing(run: Entrant, against: Entrant) -> None:
    if not isinstance(run, Group) or not isinstance(against, Group):
        return
    if run.policies.keys().isdisjoint(against.policies):
        raise UsageError("Groups are compared seed by seed, and these have no seed in common.")
