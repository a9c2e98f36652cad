import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from paceline.core.stop import Stop
from paceline.envs.final_info import MOST_NAMES, FinalInfo
from tests.envs.driving import opened, vector
from tests.envs.scored import Scored


def means_of(*infos):
    found = FinalInfo()
    for info in infos:
        found.add(info)
    return found.take_means()


def means_after(steps, env, **options):
    with opened(env, copies=3, **options) as batch:
        assert not batch.reset(np.arange(3), False, Stop())
        for _ in range(steps):
            assert not batch.step(Stop())
        found = FinalInfo()
        found.merge(batch.take_final_info())
        assert not any(part.sums for part in batch.take_final_info())
        return found.take_means()


def test_only_finite_numbers_count_and_dicts_are_flattened():
    numbers = {"won": np.True_, "steps": 2, 7: np.float32(0.5), "arm": {"x": np.array(3.0)}}
    others = {"text": "1", "array": np.ones(1), "list": [1], "none": None, "complex": 1j}
    first = numbers | others | {"gap": np.nan, "far": np.inf, "huge": 10**400}
    expected = {"info/won": 0.5, "info/steps": 2, "info/7": 0.5, "info/arm/x": 3, "info/gap": 4}
    assert means_of(first, {"won": False, "gap": 4}) == expected


def test_a_dict_that_holds_itself_has_an_end():
    info = {"x": 1}
    info["again"] = info
    assert means_of(info)["info/x"] == 1


def test_names_are_bounded_over_all_reports_and_the_first_keep_their_places():
    found, reported = FinalInfo(), set()
    for level in range(2 * MOST_NAMES):
        found.add({f"level_{level}": 1, "score": level})
        means = found.take_means()
        assert means["info/score"] == level
        reported |= means.keys()
    assert len(reported) == MOST_NAMES


def test_workers_change_nothing_even_among_too_many_names():
    alone, shared = (means_after(200, Scored, workers=n, sprawls=True) for n in (0, 2))
    assert list(shared.items()) == list(alone.items())
    assert len(alone) == MOST_NAMES


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_each_ending_counts_once_and_no_other_step_does(mode):
    """Scored's episodes last 2, 3 and 4 steps for the seeds 0, 1 and 2."""
    env = Scored if mode is None else vector(Scored, 3, autoreset_mode=mode)
    rests = mode in (None, AutoresetMode.NEXT_STEP)  # then a reset takes a step of its own
    lengths = [2, 2, 2, 3, 3, 4] if rests else [2, 2, 2, 2, 3, 3, 4, 4]
    means = means_after(8, env)
    assert means.keys() == {f"info/{x}" for x in ("steps", "is_success", "luck/draw", "if_odd")}
    assert means["info/steps"] == pytest.approx(np.mean(lengths))
    assert means["info/is_success"] == pytest.approx(lengths.count(2) / len(lengths))
    assert means["info/if_odd"] == 3
