"""Cases that `make test` leaves to `make test-all`."""

import pytest


def quick(cases, *chosen):
    """Parameters, of which all but the chosen are marked `thorough`."""
    assert set(chosen) <= set(cases)
    return [x if x in chosen else pytest.param(x, marks=pytest.mark.thorough) for x in cases]
