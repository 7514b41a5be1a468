import os
import subprocess
import sys

import pytest

LOOK_UP = """
import numba
import numpy as np
from covering_spheres.simd import WIDE, load_wide, look_up, store

@numba.njit
def read(tables, start, places, found):
    for at in range(0, len(places), WIDE):
        store(found, at, look_up(tables, start, load_wide(places, at)))

rng = np.random.default_rng(0)
tables = rng.normal(size=3 * WIDE).astype(np.float32)
places = np.append(rng.permutation(WIDE), rng.integers(0, WIDE, 3 * WIDE))
for start in 0, 1, 2 * WIDE:
    found = np.empty(len(places), np.float32)
    read(tables, start, places.astype(np.float32), found)
    assert (found == tables[start + places]).all()
print("avx512.vpermi2var" in read.inspect_llvm(read.signatures[0]))
"""


@pytest.mark.parametrize("is_generic", [True, False], ids=["generic", "native"])
def test_a_look_up_is_plain_indexing_on_any_processor(tmp_path, is_generic):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    if is_generic:
        env |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        [sys.executable, "-c", LOOK_UP], env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    if is_generic:
        assert done.stdout.strip() == "False"
