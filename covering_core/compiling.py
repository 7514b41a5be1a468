"""The one way in which kernels are compiled."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "nsz"}


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, less two habits.

    Before loading, it imports its whole compiler and SciPy's BLAS, which is a third of a command's
    time, and which code that never allocates does not need. And it fails a call whose result it
    cannot store, as on a full disk.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(*, inline: bool = False, reorder: bool = False) -> Callable[[Function], Function]:
    """Compile a function with numba on first use: serial, free of the GIL, cached on disk.

    A kernel cannot allocate: its caller passes every array. That spares the reference counting
    which otherwise dominates calls between kernels. ``inline`` marks a helper that only other
    kernels of the same file call. ``reorder`` lets sums be vectorised, at the price of results
    that differ in the last bit between processors.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDER if reorder else False,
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
