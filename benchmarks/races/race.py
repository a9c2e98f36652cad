"""What a race is. Standard library only, as the peers' interpreters import it too."""

import json
import sys
import tomllib
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

# Libraries print to standard output too, so the result is marked.
RESULT_PREFIX = "race-result: "


@dataclass(frozen=True)
class Rival:
    library: str
    algorithm: str
    envs: int
    steps: int
    settings: dict[str, Any]
    falling: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Race:
    """One entry of races.toml, which explains the fields."""

    env: str
    mark: float
    episodes: int
    whole_process: bool
    algorithm: str
    patience: float
    floor: float
    goal: float
    peers: list[Rival]


class FinishLine:
    def __init__(self, race: Race) -> None:
        self._race, self._returns = race, deque[float](maxlen=race.episodes)
        self.crossed = False

    def add(self, episode_return: float) -> None:
        self._returns.append(episode_return)
        has_enough = len(self._returns) == self._race.episodes
        self.crossed |= has_enough and fmean(self._returns) >= self._race.mark


def load_races() -> dict[str, Race]:
    table = tomllib.loads(Path(__file__).with_name("races.toml").read_text(encoding="utf-8"))
    return {
        name: Race(**entry | {"peers": [Rival(**peer) for peer in entry["peers"]]})
        for name, entry in table.items()
    }


def read_entry() -> tuple[Race, Rival, int]:
    """The race, the peer and the seed that a runner's command line names."""
    name, peer, seed = sys.argv[1:]
    race = load_races()[name]
    return race, race.peers[int(peer)], int(seed)


def print_result(line: FinishLine, seconds: float) -> None:
    print(RESULT_PREFIX + json.dumps(seconds if line.crossed else None), flush=True)
