import pytest

from paceline.runtime import backend


@pytest.mark.parametrize(("work", "threads"), [(64**3, 1), (256**3, 4), (2048**3, 8), (None, 8)])
def test_larger_networks_get_more_threads_up_to_the_cores(monkeypatch, work, threads):
    monkeypatch.setattr(backend, "usable_cores", lambda: 8)
    assert backend.choose_threads(work) == threads
