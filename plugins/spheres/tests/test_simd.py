"""The operations that are emitted differently by processor, on each kind that can run here."""

import os
import subprocess
import sys

import pytest

from covering_spheres.emitting import has_instructions

KERNELS = """
import numba
import numpy as np
from covering_spheres.boosting.leaf_numbers import (
    as_leaves, as_numbers, as_table, look_up, with_answers
)
from covering_spheres.forest.selecting import copy_where, mask_negative
from covering_spheres.simd import LANES, WIDE, broadcast_wide, load_wide, store

@numba.njit("void(f4[::1], f4[::1], f4[::1], f4[:, ::1])")
def go_down(cells, limits, table, found):
    leaves = as_leaves(broadcast_wide(0))
    for level, limit in enumerate(limits):
        leaves = with_answers(leaves, load_wide(cells, level * WIDE), limit, 1 << level)
    store(table, 1, as_table(load_wide(table, 1)))
    store(found[0], 0, as_numbers(leaves))
    store(found[1], 0, look_up(table, 1, leaves))
    store(found[2], 0, look_up(table, 1, as_leaves(load_wide(found[0], 0))))

@numba.njit("i8(i4[::1])")
def keep_negative(values):
    mask = mask_negative(values, 3)
    copy_where(values, 3, mask, values, 1)
    return mask
"""
AGAINST_NUMPY = """
rng = np.random.default_rng(0)
for _ in range(300):
    cells, limits = rng.integers(-2, 4, (6, WIDE)), rng.integers(0, 2, 6)
    table, found = rng.normal(size=WIDE + 1).astype("f4"), np.empty((3, WIDE), "f4")
    go_down(cells.ravel().astype("f4"), limits.astype("f4"), table.copy(), found)
    leaves = 2 ** np.arange(6) @ (cells > limits[:, None])
    assert (found == [leaves, table[1 + leaves], table[1 + leaves]]).all()

    values = rng.integers(0, 1000, LANES + 3, dtype="i4") - np.int32(rng.integers(-100, 1100))
    lanes, mask = values[3:].copy(), keep_negative(values)
    assert mask == 2 ** np.arange(LANES) @ (lanes < 0)
    assert values[1 : 1 + mask.bit_count()].tolist() == lanes[lanes < 0].tolist()
"""


@pytest.mark.parametrize("needs", ["", "avx2", "avx512f"])
def test_kernels_agree_with_numpy_or_at_least_compile(needs):
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": needs and f"+{needs}"}
    if needs and not has_instructions("sse2"):
        pytest.skip("these instructions are x86's")
    script = KERNELS + (AGAINST_NUMPY if not needs or has_instructions(needs) else "")
    done = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
