import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from covering_core import unregister


@pytest.fixture
def covering(tmp_path):
    """Run the installed command as a real process in a scratch folder."""

    def run(*arguments, status=0, stdin=None, env=None, **options):
        done = subprocess.run(
            [Path(sys.executable).with_name("covering"), *map(str, arguments)],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, **(env or {})},
            timeout=300,
            **options,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def blobs():
    """Training rows and labels of three overlapping classes, and new rows that spread wider."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 240)
    X = rng.normal(size=(240, 5)) + 2.5 * np.eye(3, 5)[y]
    return X, np.array(["a", "b", "c"])[y], np.vstack([X[:30], rng.normal(size=(90, 5)) * 3])


@pytest.fixture
def tutorial(capsys):
    """The names that the plugin tutorial's code defines, with its parts registered."""
    page = (Path(__file__).parents[1] / "docs/plugin-tutorial.md").read_text()
    exec("".join(re.findall("(?s)```python\n(.*?)```", page)), names := {"__name__": __name__})
    yield names | {"printed": capsys.readouterr().out}
    unregister(names["Place"])
    unregister(names["NearMiss"])
