from types import SimpleNamespace

from paceline.runs import monitor


def test_compiling_does_not_make_a_report_due(monkeypatch):
    clock = SimpleNamespace(perf_counter=lambda: 100)
    loop = SimpleNamespace(steps=0, compile_seconds=2)
    monkeypatch.setattr(monitor, "time", clock)
    watching = monitor.Monitor(loop, 0, monitor.Progress())
    clock.perf_counter, loop.compile_seconds = lambda: 133, 32
    assert watching.seconds_since_report == 3
