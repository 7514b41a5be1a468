"""The file defines the model."""

import os
import subprocess
import sys
from pathlib import Path

KEPT = Path(__file__).parents[3] / "tests"

WITH_NO_TUNING = """
import sys
from pathlib import Path
import numpy as np, pandas as pd
import covering_spheres.forest.voter, covering_spheres.mixture.mixed
from covering_core import load
from covering_spheres import tuning

vars(tuning).clear()
for name in sys.argv[1:]:
    file = Path(name)
    rows = pd.read_csv(file.with_name("rows.csv"), dtype={"code": str})
    clf, expected = load(file), pd.read_csv(file.with_suffix(".csv"))
    np.testing.assert_allclose(clf.decide(rows).novelty, expected.novelty, rtol=1e-4)
    assert clf.predict(rows).tolist() == expected.prediction.tolist()
    clf.explain(rows[-2:])
"""


def test_a_saved_model_answers_with_every_tuning_constant_gone(tmp_path):
    """In a cache of its own, since a kernel keeps the constants that it was compiled with."""
    names = [f"format_{n}/{name}" for n in (2, 3) for name in ("boosted", "mixed", "forest")]
    files = [KEPT / f"{name}.covering" for name in ["format_1/forest", *names]]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", WITH_NO_TUNING, *files]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
