"""The kernel cache, in real processes, on a small package of two files."""

import resource
import subprocess
import sys

import pytest

CALLER = """
from covering_core import kernel
from pack.inner.callee import step

@kernel()
def advance(x):
    return step(x)
"""
CALLEE = "from covering_core import kernel\n@kernel(inline=True)\ndef step(x):\n    return x + {}\n"
PROGRAM = "from pack.caller import advance as a; print(a(1), sum(a.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "pack/inner").mkdir(parents=True)
    (tmp_path / "pack/__init__.py").touch()
    (tmp_path / "pack/inner/__init__.py").touch()
    (tmp_path / "pack/caller.py").write_text(CALLER)

    def run(increment, **options):
        """The kernel's result, and whether it came from the cache."""
        (tmp_path / "pack/inner/callee.py").write_text(CALLEE.format(increment))
        command = [sys.executable, "-B", "-c", PROGRAM]
        output = subprocess.check_output(command, cwd=tmp_path, text=True, **options)
        return tuple(map(int, output.split()))

    return run


def test_a_damaged_cache_compiles_again(run, tmp_path):
    assert [run(1), run(1)] == [(2, 0), (2, 1)]
    (file,) = tmp_path.rglob("*.nb?")
    content = file.read_bytes()
    for damaged in b"", content[:-200] + bytes(200):
        file.write_bytes(damaged)
        assert run(1) == (2, 0)
    assert run(1) == (2, 1)


def test_old_code_is_never_run_after_a_change_that_could_not_be_cached(run):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    assert [run(1), run(5, preexec_fn=little_room), run(5)] == [(2, 0), (6, 0), (6, 0)]
