"""Stated limits, set well above real use, and the check that a fit has room."""

from pathlib import Path

from covering_core.support.errors import InputError
from covering_core.support.messages import Piece

MAX_COLUMNS = 50_000
MAX_CLASSES = 10_000
MAX_LINE_BYTES = 4 << 20
MAX_ROWS = 2**31 - 1


def refuse_past(count: int, limit: int, what: str, cure: str) -> None:
    """Raise InputError if there are more than ``limit`` of ``what``."""
    if count > limit:
        raise InputError(f"there are {count:,} {what}, and the limit is {limit:,}; {cure}")


def available_memory() -> int:
    """The bytes that this process can still take, within its container's limit if it has one."""
    import psutil

    free: int = psutil.virtual_memory().available
    ceiling = Path("/sys/fs/cgroup/memory.max")
    if ceiling.exists() and (text := ceiling.read_text().strip()).isdigit():
        return min(free, int(text) - int(psutil.Process().memory_info().rss))
    return free


def require_memory(needed: int, job: str, *cure: Piece) -> None:
    """Raise InputError, before any of it is taken, if ``job`` needs more memory than is free."""
    if needed > 1 << 27 and needed > (free := available_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            "is free; ",
            *cure,
        )
