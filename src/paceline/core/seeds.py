"""Independent random streams from the one seed that a user gives."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    AGENT = 0
    TRAINING_ENVS = 1
    EVALUATION_ENVS = 2
    RESTARTS = 3
    JUDGING = 4
    MEMBERS = 5


def derive_seeds(seed: int, stream: Stream, count: int, *occasion: int) -> np.ndarray:
    """Hashed rather than `seed + index`, under which runs 0 and 1 would share most environments.

    They fit 31 bits, because simulators often hold a seed in a signed integer.
    """
    return np.random.SeedSequence(seed, spawn_key=[stream, *occasion]).generate_state(count) >> 1
