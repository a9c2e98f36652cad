import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from paceline.core import actions, spaces
from paceline.core.errors import UsageError
from paceline.core.space_json import build_space, describe_space
from paceline.core.types import Action

shapes = array_shapes(min_dims=0, max_dims=3, max_side=3)
filled_shapes = array_shapes(max_dims=2, max_side=3)


@st.composite
def boxes(draw):
    dtype = np.dtype(draw(st.sampled_from(["f2", "f4", "f8", "u1", "i1", "i4", "i8", "bool"])))
    finite = {"allow_nan": False, "allow_infinity": False} if dtype.kind == "f" else None
    bounds = np.sort(draw(arrays(dtype, (2, *draw(shapes)), elements=finite)), axis=0)
    low, high = bounds[0, ...], bounds[1, ...]
    if dtype.kind == "f":
        low[draw(arrays(bool, low.shape))] = -np.inf
        high[draw(arrays(bool, low.shape))] = np.inf
    return Box(low, high, low.shape, dtype)


@st.composite
def multi_discretes(draw):
    counts = draw(arrays(np.int64, filled_shapes, elements=st.integers(1, 5)))
    return MultiDiscrete(counts, start=np.full(counts.shape, draw(st.integers(-3, 3))))


any_space = st.recursive(
    boxes()
    | multi_discretes()
    | st.builds(Discrete, st.integers(1, 9), start=st.integers(-3, 3))
    | st.builds(MultiBinary, st.integers(1, 4) | filled_shapes),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.text(max_size=3), parts, min_size=1, max_size=3).map(Dict)
        | st.dictionaries(st.integers(0, 9), parts, min_size=1, max_size=3).map(Dict)
    ),
    max_leaves=4,
)


@settings(max_examples=100)
@given(any_space)
def test_a_space_survives_strict_json(space):
    rebuilt = build_space(json.loads(json.dumps(describe_space(space), allow_nan=False)))
    assert rebuilt == space
    for (_, ours), (_, theirs) in zip(spaces.leaves(rebuilt), spaces.leaves(space), strict=True):
        assert ours.dtype == theirs.dtype
        if isinstance(ours, Box):  # whose equality is only approximate
            np.testing.assert_array_equal([ours.low, ours.high], [theirs.low, theirs.high])


def test_a_dict_with_numpy_keys_can_be_stored():
    space = Dict({key: Discrete(2) for key in np.arange(2)})
    assert build_space(json.loads(json.dumps(describe_space(space)))) == space


def test_leaves_are_ordered_by_key():
    space = Dict([("b", Discrete(2)), ("a", Tuple([Discrete(3), Discrete(4)]))])
    assert [path for path, _ in spaces.leaves(space)] == [("a", 0), ("a", 1), ("b",)]
    assert spaces.assemble(space, "xyz") == {"a": ("x", "y"), "b": "z"}


@pytest.mark.parametrize(
    ("space", "message"),
    [(Tuple([Sequence(Discrete(2))]), r"action\[0\] is Sequence"), (Dict(), "is empty")],
)
def test_an_unsupported_space_is_named(space, message):
    with pytest.raises(UsageError, match=message):
        spaces.check_supported(space, "action")


@pytest.mark.parametrize(
    ("raw", "expected"), [(0, [3, -5, 0]), (0.5, [3.5, -2.5, 0.5]), (-7, [2, -10, -7])]
)
def test_continuous_actions_are_scaled_into_their_bounds(raw, expected):
    space = Box(np.float32([2, -10, -np.inf]), np.float32([4, 0, np.inf]))
    action = Action(np.zeros(0, int), np.full(3, raw, np.float32))
    assert actions.to_env(space, action, np)[0].tolist() == expected


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (Discrete(3), [True, False, True], [1, 0, 1]),
        (MultiDiscrete([2, 3]), [0, 1, 1, 0, 0], [0, 1, 1, 0, 0]),
        (MultiDiscrete([2, 3]), ([0, 1], [1, 0, 0]), [0, 1, 1, 0, 0]),
        (MultiBinary(3), [0, 1, 2], [1, 0, 0, 1, 1, 1]),
        (Dict(b=Discrete(2), a=Discrete(2), c=Box(0, 1)), {"b": [0, 1]}, [1, 1, 0, 1]),
        (Tuple([Box(0, 1), Discrete(2)]), (None, [1, 0]), [1, 0]),
    ],
)
def test_a_mask_may_be_flat_or_laid_out_like_its_space(space, mask, expected):
    assert actions.flatten_mask(space, mask).tolist() == expected
