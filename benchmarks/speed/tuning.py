"""Gives a peer its fastest set-up on this machine."""

from dataclasses import replace

from .machine import usable_cores
from .peers import PEERS, ensure_installed
from .processes import CommandError
from .sides import Side
from .workloads import Workload

TRIAL_SECONDS = 2.0


def tuned_peer(name: str, workload: Workload, seconds: float) -> Side:
    """Try one thread and all cores, with and without environment processes; keep the fastest."""
    peer = PEERS[name]
    try:
        python = ensure_installed(name)
    except CommandError as error:
        return Side(peer.title, name, "", workload.env, error=f"not installed: {error}")

    process_choices = [False, True] if peer.has_env_processes and workload.envs > 1 else [False]
    trials = [
        Side(peer.title, name, python, workload.env, threads, env_processes)
        for env_processes in process_choices
        for threads in sorted({1, usable_cores()})
    ]
    for trial in trials:
        trial.measure(workload, min(seconds, TRIAL_SECONDS))
    working = [trial for trial in trials if not trial.error]
    if not working:
        return trials[0]
    # The winning trial's rate is dropped: it was picked for being high, and has no paired run.
    return replace(max(working, key=lambda trial: trial.median_rate), rates=[])
