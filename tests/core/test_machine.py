import os

import pytest

from paceline.core import machine


@pytest.mark.parametrize(
    ("quota", "cores"),
    [(None, 8), ("max 100000", 8), ("250000 100000", 3), ("10000 100000", 1), ("99 1", 8)],
)
def test_a_containers_quota_limits_the_cores(quota, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(machine, "_CONTAINER", tmp_path)
    if quota:
        (tmp_path / "cpu.max").write_text(f"{quota}\n")
    assert machine.usable_cores() == cores


def test_what_a_container_has_in_use_is_not_free(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CONTAINER", tmp_path)
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "memory.stat").write_text("anon 300\nfile 650\nshmem 50\n")
    assert machine.usable_memory() == 650
