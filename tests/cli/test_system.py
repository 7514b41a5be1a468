"""The command among redirections, signals, full disks and shells."""

import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

COMMAND = Path(sys.executable).with_name("covering")


@pytest.fixture
def model(covering):
    covering("fit", "-", "--target", "y", "-o", "m", "--cover", "hsc", stdin="x,y\n0,a\n1,b\n")
    return "m"


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_by_name_is_appended_to(model, tmp_path, output):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stream:
        command = [COMMAND, "predict", model, "-", "-o", output]
        subprocess.run(command, cwd=tmp_path, input=b"x\n0\n", stdout=stream, check=True)
    assert [line.split(",")[0] for line in log.read_text().split()] == [
        "earlier",
        "prediction",
        "a",
    ]


@pytest.mark.parametrize(("output", "drafts"), [("out.csv", 1), ("out.parquet", 2)])
def test_sigterm_in_mid_write_leaves_nothing(model, tmp_path, output, drafts):
    command = [COMMAND, "predict", model, "-", "-o", output]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while len(list(tmp_path.glob(".covering-*"))) < drafts:
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == [model]


@pytest.mark.parametrize("room", [1 << 12, 3 << 20], ids=["for no batch", "for batches alone"])
def test_parquet_on_a_full_disk_is_a_short_error(covering, model, tmp_path, room):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    data = "x\n" + "\n".join(map(str, np.random.default_rng(0).random(400_000)))
    arguments = "predict", model, "-", "--keep", "x", "-o", "out.parquet"
    done = covering(*arguments, stdin=data, status=2, preexec_fn=little_room)
    assert "out.parquet" in done.stderr.splitlines()[-1]
    assert "too large" in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == [model]


def test_no_arguments_give_a_usage_message(covering):
    assert "Missing argument" in covering("fit", status=2).stderr


def test_typer_is_told_not_to_expand_patterns():
    script = "from covering_core import cli; cli.app = lambda **given: print(given); cli.main()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "{'windows_expand_args': False}\n"


def test_a_warm_fit_imports_none_of_the_slow_libraries(tmp_path):
    loans = Path(__file__).parents[2] / "docs/loans.csv"
    command = [sys.executable, "-X", "importtime", COMMAND, "fit", loans, "--target", "outcome"]
    for _ in "cold", "warm":
        done = subprocess.run([*command, "-o", "m"], cwd=tmp_path, capture_output=True, check=True)
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert b"numpy" in imported
    assert not imported & {b"scipy.linalg", b"sklearn", b"pandas", b"matplotlib"}
