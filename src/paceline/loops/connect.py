"""From an opened environment to the lanes that a loop steps."""

from paceline.core.stop import Stop
from paceline.envs.batch import HostBatch, JaxBatch
from paceline.envs.crashes import Crashes
from paceline.loops.host_lanes import HostLanes
from paceline.loops.jax_lanes import JaxLanes
from paceline.loops.lanes import Lanes


def connect(batch: HostBatch | JaxBatch, stop: Stop, crashes: Crashes) -> Lanes:
    if isinstance(batch, JaxBatch):
        return JaxLanes(batch, stop, crashes)
    return HostLanes(batch, stop, crashes)
