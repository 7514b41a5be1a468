"""Stated limits, set well above real use, and the memory and cores that a process may use."""

import functools
import math
import os
from pathlib import Path, PurePosixPath

from covering_core.support.errors import InputError
from covering_core.support.messages import Piece

MAX_COLUMNS = 50_000
MAX_CLASSES = 10_000
MAX_LINE_BYTES = 4 << 20
MAX_ROWS = 2**31 - 1

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def refuse_past(count: int, limit: int, what: str, cure: str) -> None:
    """Raise InputError if there are more than ``limit`` of ``what``."""
    if count > limit:
        raise InputError(f"there are {count:,} {what}, and the limit is {limit:,}; {cure}")


def available_memory() -> int:
    """The bytes that this process can still take, within its container's limit if it has one."""
    import psutil

    free: int = psutil.virtual_memory().available
    ceilings = [
        ceiling
        for group in _control_groups("memory")
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
        for ceiling in _numbers_in(group / name)
    ]
    held = int(psutil.Process().memory_info().rss)
    return max(0, min([free, *(ceiling - held for ceiling in ceilings)]))


def available_cores() -> int:
    """The cores that this process may run on, within its container's quota if it has one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_core_quotas()])


@functools.cache
def _core_quotas() -> list[int]:
    """Read once, as every prediction asks."""
    shares = []
    for group in _control_groups("cpu"):
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match [number for name in names for number in _numbers_in(group / name)]:
            case [quota, period] if quota and period:
                shares.append(math.ceil(quota / period))
    return shares


def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's cgroups, of either version, and of all that enclose them.

    joblib and Dask miss the limit of an enclosing group, and are slow to import.
    """
    groups = []
    for line in _text_of(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            mounts = {controllers, controller} if controllers else {""}
            groups += [_CGROUPS / mount / each for mount in mounts for each in (own, *own.parents)]
    return groups


def _numbers_in(file: Path) -> list[int]:
    """No limit is spelled max or -1, and gives no number."""
    return [int(word) for word in _text_of(file).split() if word.isdecimal()]


def _text_of(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def require_memory(needed: int, job: str, *cure: Piece) -> None:
    """Raise InputError, before any of it is taken, if ``job`` needs more memory than is free."""
    if needed > 1 << 27 and needed > (free := available_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            "is free; ",
            *cure,
        )
