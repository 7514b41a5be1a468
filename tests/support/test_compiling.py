"""The kernel cache, in real processes, on a small package of two files."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import covering_core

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

    def run(increment, first="", **options):
        """The kernel's result, and whether it came from the cache."""
        (tmp_path / "pack/inner/callee.py").write_text(CALLEE.format(increment))
        command = [sys.executable, "-B", "-c", first + PROGRAM]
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


def test_a_folder_that_cannot_be_written_to_is_still_read(run):
    read_only = "import os; os.access = lambda *_: False; "  # chmod would not bind root
    assert [run(1), run(1, read_only), run(2, read_only), run(2)] == [
        (2, 0),
        (2, 1),
        (3, 0),
        (3, 0),
    ]


def test_packages_run_from_a_zip_and_keep_their_kernels_elsewhere(run, tmp_path):
    run(1)
    core, no_caches = Path(covering_core.__file__).parent, shutil.ignore_patterns("__pycache__")
    for package in core, tmp_path / "pack":
        shutil.copytree(package, tmp_path / "all" / package.name, ignore=no_caches)
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")
    first = f"import sys; sys.path.insert(0, {archive!r}); import covering_core as c; "
    first += "assert 'all.zip' in c.__file__; "
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [run(7, first, env=env), run(7, first, env=env)] == [(2, 0), (2, 1)]
