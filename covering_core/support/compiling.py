"""The one way in which kernels are compiled."""

import contextlib
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _stamps(folder: Path) -> list[tuple[str, float]]:
    return [(file.name, file.stat().st_mtime) for file in sorted(folder.glob("*.py"))]


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, less three habits.

    It watches only a kernel's own file, and so goes stale when a callee next door changes.

    Before loading, it imports its whole compiler and SciPy's BLAS, which is a third of a command's
    time, and which code that never allocates does not need. And it fails a call whose result it
    cannot store, as on a full disk.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._cache_file._source_stamp
        self._cache_file._source_stamp = stamp, _stamps(Path(function.__code__.co_filename).parent)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(*, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function with numba on first use: serial, free of the GIL, cached on disk.

    A kernel cannot allocate: its caller passes every array. That spares the reference counting
    which otherwise dominates calls between kernels. ``inline`` marks a helper that only other
    kernels of the same package call.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            forceinline=inline,
            no_cpython_wrapper=inline,
            no_cfunc_wrapper=True,
            _nrt=False,
        )
        if not inline:
            # With no writable cache folder numba raises; compiling in each process still works.
            with contextlib.suppress(RuntimeError):
                dispatcher._cache = _QuickCache(function)
        return cast(Function, dispatcher)

    return compile_lazily


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].targetoptions.get("_nrt") is False:
            self.told = True
            logging.getLogger("covering").info(
                "Compiling kernels for this machine; later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        """Only the start is news."""


event.register("numba:compile", _FirstRunNotice())
