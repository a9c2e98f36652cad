import numpy as np

from paceline.core.seeds import Stream, derive_seeds


def test_no_two_seeds_or_streams_share_a_value():
    values = [derive_seeds(seed, stream, 64) for seed in (0, 1, 2**32) for stream in Stream]
    assert len(np.unique(values)) == 64 * len(values)
    assert np.max(values) < 2**31


def test_asking_for_more_keeps_the_first():
    few, many = (derive_seeds(5, Stream.EVALUATION_ENVS, count).tolist() for count in (3, 10))
    assert many[:3] == few
