"""Shortening the first fit after installing, which spends its time compiling.

Numba compiles one kernel at a time in a process. So while a fit compiles those of boosting, a
second process runs the later steps on a made-up table, and leaves their kernels in the cache.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import event

from covering_core import Context, Role, TrainingData
from covering_spheres import tuning
from covering_spheres.calibration import HeldOutVotes
from covering_spheres.forest.fitting import bag
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty.conformal import calibrate_novelty
from covering_spheres.units import Units

_SMALL = "small"


class _Starter(event.Listener):  # type: ignore[misc]
    """Starts the process once a kernel of this package turns out not to be cached."""

    def __init__(self, arguments: list[str], stack: contextlib.ExitStack) -> None:
        self._arguments, self._stack, self._has_tried = arguments, stack, False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if self._has_tried or not module.startswith("covering_spheres."):
            return
        self._has_tried = True
        streams: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with contextlib.suppress(OSError):  # the fit compiles whatever it does not find
            # -P keeps the working folder off the path of imports.
            command = [sys.executable, "-P", "-m", __name__, *self._arguments]
            process = self._stack.enter_context(subprocess.Popen(command, **streams))
            self._stack.callback(process.terminate)

    def on_end(self, ended: Any) -> None:
        """Only the start matters."""


@contextlib.contextmanager
def rehearsed(n_rows: int, threads: int) -> Iterator[None]:
    """Compile ahead for a fit of so many rows, if that may use a second core."""
    with contextlib.ExitStack() as stack:
        if threads > 1 and not hasattr(sys, "frozen"):  # a frozen program would start itself
            starter = _Starter([_SMALL] * (n_rows < tuning.SMALL_TABLE_ROWS), stack)
            stack.enter_context(event.install_listener("numba:compile", starter))
        yield


def _rehearse(*, with_forest: bool) -> None:
    context, rows = Context(np.random.default_rng(0)), np.arange(100, dtype=np.int32)
    X, roles = context.rng.normal(size=(len(rows), 2)), np.full(2, Role.NUMBER, np.int32)
    data, units = TrainingData(X, rows % 2, 2, rows[:2], roles), Units.of(X)
    if with_forest:
        # The fit takes up novelty about when these trees are grown, so only its longest kernel
        # can be ready in time.
        trees, Z = bag(data, units, context, max_rows=len(rows), n_votes=0).trees, units.convert(X)
        NeighbourIndex.of(Z, data.y, context)[0].search(Z)
        trees.probabilities(X)
    votes = HeldOutVotes(rows, np.full((len(rows), 2), 0.5))
    calibrate_novelty(data, votes, np.ones_like, context, coverage=0.95, least_doubt=0.0, n_votes=0)


if __name__ == "__main__":
    _rehearse(with_forest=_SMALL in sys.argv)
