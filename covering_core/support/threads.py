"""Running serial kernels side by side."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

from covering_core.support.errors import OptionError
from covering_core.support.limits import available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float], None]
"""Told the share of a job that is done, from 0 to 1."""


def thread_count(jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does: None is one thread, -1 every core, -2 all but one."""
    if jobs is None:
        return 1
    if not isinstance(jobs, Integral) or jobs == 0:
        raise OptionError(f"the number of jobs must be a whole number other than 0, got {jobs!r}")
    if jobs > 0:
        return int(jobs)
    return max(1, available_cores() + 1 + jobs)


def run_each(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int = 1
) -> list[Result]:
    """``[work(item) for item in items]``, on the calling thread and ``threads - 1`` others.

    No pool outlives the call, so a fork inherits none. After an error or Ctrl-C no further item
    starts, and the error raised is that of the earliest item, whatever the number of threads.
    """
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    numbers = iter(range(len(items)))
    lock = threading.Lock()

    def drain() -> None:
        number = 0
        try:
            while not failures:
                with lock:
                    number = next(numbers, -1)
                if number < 0:
                    return
                results[number] = work(items[number])
        except BaseException as failure:
            failures[number if isinstance(failure, Exception) else -1] = failure

    helpers = [threading.Thread(target=drain) for _ in range(min(threads, len(items)) - 1)]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[min(failures)]
    return results


def overlapped(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """``map(work, items)``. Given threads, the caller reads and writes while the work goes on."""
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(1) as worker:
        pending: list[Future[Result]] = []
        for item in items:
            pending.append(worker.submit(work, item))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (each.result() for each in pending)


def row_blocks(n_rows: int, width: int, threads: int = 1) -> list[slice]:
    """Cut rows of ``width`` numbers into equal blocks that stay in cache and share out evenly."""
    most = max(128, min(32_768, (1 << 19) // max(width, 1)))
    count = -(-n_rows // most)
    if n_rows >= 256 * threads:
        count = -(-count // threads) * threads
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]
