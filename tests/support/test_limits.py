"""A container's limits, read from a cgroup tree made for the test."""

import os

import pytest

from covering_core.support import limits
from covering_core.support.threads import thread_count

GB = 1 << 30


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def make(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    limits._core_quotas.cache_clear()
    yield make
    limits._core_quotas.cache_clear()


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": GB}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": GB}),
        ("0::/a", {"a/memory.max": 900 * GB, "a/memory.high": GB}),
        ("4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": GB}),
        ("4:memory:/a/b", {"memory/a/memory.limit_in_bytes": GB}),
    ],
)
def test_memory_is_within_the_tightest_group(cgroups, monkeypatch, own, files):
    import psutil

    free, held = psutil.virtual_memory(), psutil.Process().memory_info()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free._replace(available=64 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: held._replace(rss=100))
    cgroups(own, files)
    assert limits.available_memory() == GB - 100


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "250000 100000"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        (
            "1:cpu,cpuacct:/docker/id",
            {"cpu,cpuacct/cpu.cfs_quota_us": 200000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
            2,
        ),
    ],
)
def test_every_core_means_the_quota(cgroups, own, files, cores):
    cgroups(own, files)
    assert thread_count(-1) == cores
