"""Runs the sides of a workload in alternation and pairs up their rates."""

import statistics
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .interpreters import Version
from .sides import Side
from .tuning import tuned_peer
from .workloads import Workload


@dataclass(frozen=True)
class Comparison:
    """Paceline against one reference, round by round."""

    paceline: Side
    reference: Side
    floor: float | None
    goal: float | None

    @property
    def failed(self) -> bool:
        """Whether either side could not be run."""
        return bool(self.paceline.error or self.reference.error)

    @property
    def ratios(self) -> list[float]:
        """Paceline's rate over the reference's, for each round; none after a failure."""
        if self.failed:
            return []
        pairs = zip(self.paceline.rates, self.reference.rates, strict=True)
        return [ours / theirs for ours, theirs in pairs]

    @property
    def floor_holds(self) -> bool | None:
        """Whether the median ratio reaches the floor; None without a floor or a ratio."""
        if self.floor is None or self.failed:
            return None
        return statistics.median(self.ratios) >= self.floor

    @property
    def acceptable(self) -> bool:
        """Whether both sides ran and no floor was missed."""
        return not self.failed and self.floor_holds is not False


def sides_of(comparisons: list[Comparison]) -> list[Side]:
    """List each side once, references first. Several comparisons may share a side."""
    sides = [each.reference for each in comparisons] + [each.paceline for each in comparisons]
    return list({id(side): side for side in sides}.values())


def compare(
    workload: Workload,
    pythons: Mapping[str, Version],
    extra_peers: Collection[str],
    rounds: int,
    seconds: float,
) -> list[Comparison]:
    """Measure Paceline on each interpreter against the workload's references."""
    names = workload.peers[:1] + [name for name in workload.peers[1:] if name in extra_peers]
    if names:
        print(f"{workload.name}: trials", file=sys.stderr)
    peers = [tuned_peer(name, workload, seconds) for name in names]
    comparisons = [
        comparison
        for python, version in pythons.items()
        for comparison in _pair_up(workload, peers, python, version)
    ]
    sides = sides_of(comparisons)
    for number in range(1, rounds + 1):
        print(f"{workload.name}: round {number} of {rounds}", file=sys.stderr)
        for side in sides:
            side.measure(workload, seconds)
        sides.reverse()  # so that a drift in the machine's speed favours nobody
    return comparisons


def _pair_up(
    workload: Workload, peers: list[Side], python: str, version: Version
) -> list[Comparison]:
    label = f"Paceline (Python {version[0]}.{version[1]})"
    paceline = Side(label, "paceline", python, workload.env)
    references = peers
    if workload.on_gpu:
        references = [paceline]
        paceline = Side(f"{label} on a GPU", "paceline", python, workload.env, platforms="cuda,cpu")
    if baseline_env := workload.baseline_env:
        references = [Side(f"{label} on {baseline_env}", "paceline", python, baseline_env), *peers]
    main, *others = references
    return [
        Comparison(paceline, main, workload.floor, workload.goal),
        *(Comparison(paceline, other, None, None) for other in others),
    ]
