"""The one way in which kernels are compiled."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "nsz"}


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
                dispatcher.enable_caching()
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
