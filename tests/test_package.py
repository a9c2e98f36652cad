import inspect

import pytest

import paceline as pl


@pytest.mark.parametrize("name", pl.__all__)
def test_every_public_name_resolves(name):
    assert getattr(pl, name).__name__ == name
    if inspect.isfunction(function := getattr(pl, name)):
        assert inspect.signature(function).parameters  # which evaluates its annotations
