"""The examples of the page on deploying run, and give one answer."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pandas as pd
import pytest

from covering_core import load

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "deploying.md").read_text()
LOAN = re.search(r"curl .* -d '(.*)'", PAGE)[1]
UNCOMPILED = """
import gc, importlib, importlib.metadata, pkgutil, numba
from covering_core.warming import warm_up
assert not list(warm_up(lambda share: None))
for name in "covering_core", *(e.value for e in importlib.metadata.entry_points(group="covering")):
    for found in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        found.name.endswith("__main__") or importlib.import_module(found.name)
kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
kernels = [each for each in kernels if each.targetoptions.get("no_cpython_wrapper") is False]
is_kept = lambda kernel: any(kernel._cache.folders[0].glob(f"{kernel.__name__}.*"))
print(len(kernels) > 50, [each for each in kernels if each.stats.cache_misses or not is_kept(each)])
"""


def blocks(language):
    return re.findall(f"(?s)```{language}\n(.*?)```", PAGE)


@pytest.fixture
def answer(covering, tmp_path, monkeypatch):
    """The library's decision on the page's loan, once the page's commands have run."""
    shutil.copytree(DOCS, tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("sh")).splitlines():
        covering(*shlex.split(line)[1:])
    return load("loans.covering").decide(json.loads(LOAN)).to_json()[0]


def printed(answer):
    return f"{answer['prediction']} {answer['status']} {answer['confidence']:.4f}\n"


def test_the_batch_the_service_mlflow_and_the_onnx_file(answer, capsys, monkeypatch):
    service, for_mlflow, from_onnx = blocks("python")
    assert len(pd.read_json("decisions.jsonl", lines=True)) == 300
    exec(from_onnx, {})
    assert capsys.readouterr().out == printed(answer)

    start, server = service.replace("8000", "0").rsplit("\n", 2)[:2]
    exec(start, names := {})
    with eval(server.removesuffix(".serve_forever()"), names) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        ask = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        address = f"http://127.0.0.1:{running.server_port}"
        assert json.load(ask(address, LOAN.encode())) == answer
        with pytest.raises(urllib.error.HTTPError, match="400") as refused:
            ask(address, LOAN.replace("2900", '"much"').encode())
        assert "'income'" in json.load(refused.value)["error"]
        running.shutdown()

    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    use = "import json, pandas\nserved = mlflow.pyfunc.load_model('served')\n"
    use += f"print(json.dumps(served.predict(pandas.DataFrame([{LOAN}]))))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", for_mlflow + use])) == [answer]


@pytest.mark.deployment
def test_the_onnx_file_runs_in_node(answer):
    Path("package.json").write_text("{}")
    Path("decide.mjs").write_text(*blocks("js"))
    subprocess.check_call(["npm", "install", "--silent", "--ignore-scripts", "onnxruntime-web"])
    assert subprocess.check_output(["node", "decide.mjs"], text=True) == printed(answer)


@pytest.mark.deployment
def test_an_image_has_every_kernel(answer, covering, tmp_path, monkeypatch):
    steps = dict(line.split(" ", 1) for line in blocks("dockerfile")[0].splitlines())
    monkeypatch.setenv(*steps["ENV"].split("="))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    subprocess.check_call([Path(sys.executable).with_name("covering"), *steps["RUN"].split()[1:]])
    assert subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True) == "True []\n"
    done = covering(*steps["CMD"].replace(f" {os.sep}", " ").split()[1:], stdin=LOAN)
    assert json.loads(done.stdout)["confidence"] == pytest.approx(answer["confidence"], abs=1e-3)
    fitted = covering("evaluate", "docs/loans.csv", "--target", "outcome", "--time", "applied")
    assert "Compiling" not in done.stderr + fitted.stderr
