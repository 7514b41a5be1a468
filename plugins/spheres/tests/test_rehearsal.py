import subprocess
import sys
from unittest import mock

import numba
import pytest

from covering_spheres.mixture.rehearsal import rehearsed

AFTER_A_FIT = """
import runpy, sys
from numba.core.dispatcher import Dispatcher
from sklearn.datasets import load_wine
from covering_core import CoveringClassifier

def loaded():
    modules = [each for name, each in list(sys.modules.items()) if name.startswith("covering_")]
    kernels = [k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)]
    return {(k.py_func, signature) for k in kernels for signature in k.signatures}

CoveringClassifier(random_state=0).fit(*load_wine(return_X_y=True))
before, sys.argv[1:] = loaded(), ["small"]
runpy.run_module("covering_spheres.mixture.rehearsal", run_name="__main__")
assert before and loaded() == before, loaded() - before
"""


def test_the_rehearsal_compiles_only_what_a_fit_needs():
    done = subprocess.run([sys.executable, "-c", AFTER_A_FIT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("package", "threads", "n_started"),
    [("covering_spheres", 2, 1), ("covering_spheres", 1, 0), ("elsewhere", 2, 0)],
)
def test_one_process_starts_for_an_uncached_kernel_and_ends_with_the_fit(
    package, threads, n_started
):
    def kernel(x):
        return x

    kernel.__module__ = f"{package}.kernels"
    with mock.patch("subprocess.Popen") as start, rehearsed(100, threads):
        numba.njit(["i8(i8)", "f8(f8)"])(kernel)
    assert start.call_count == start.return_value.__enter__().terminate.call_count == n_started
