import pytest

from paceline.checking import check, fit


@pytest.fixture
def brief(monkeypatch):
    """For tests of findings, which need neither long play nor the algorithms' opinions."""
    monkeypatch.setattr(check, "_ROWS", 300)
    monkeypatch.setattr(fit, "refusal", lambda algorithm, spec: None)
