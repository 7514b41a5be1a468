"""JSON in and out, and rows that cannot be read."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load


@pytest.fixture
def frame(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(300),
            "x": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300).round(2)),
            "day": (np.datetime64("2024-01-01") + rng.integers(0, 300, 300)).astype(str),
            "kind": rng.choice(["a", 'é\n"b"'], 300),
        }
    )
    frame["y"] = 1 * (frame.x > 0.3)
    clf = CoveringClassifier(rejection="abstain", random_state=0)
    clf.fit(frame[["x", "day", "kind"]], frame.y).save(tmp_path / "model")
    return frame.assign(x=frame.x.where(frame.id != 5, 99))


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_comes_out_as_the_library_gives_it(covering, frame, tmp_path):
    decided = load(tmp_path / "model").decide(frame).to_json()
    assert decided[5] == decided[5] | {"prediction": None, "confidence": None}
    expected = [{"id": at} | each for at, each in enumerate(decided)]
    lines = frame.to_json(orient="records", lines=True)
    printed = covering("predict", "model", "-", "--keep", "id", "--json", stdin=lines).stdout
    assert list(map(strictly, printed.splitlines())) == expected
    covering("predict", "model", "-", "--keep", "id", "-o", "out.json", stdin=lines)
    assert strictly((tmp_path / "out.json").read_text()) == expected
    covering("predict", "model", "-", "--format", "json", "-o", "out.json", stdin="[]")
    assert strictly((tmp_path / "out.json").read_text()) == []


def test_a_bad_cell_costs_only_its_row_when_asked(covering, frame, tmp_path):
    clean = covering("predict", "model", "-", "--proba", stdin=frame.to_csv()).stdout
    dirty = frame.astype({"x": object}).assign(kind=frame.kind)
    dirty.loc[[0, 7, 8], "x"], dirty.loc[[8, 299], "day"] = ["oops", "inf", "12 kg"], "2024-13-45"
    dirty.to_csv(tmp_path / "rows.csv", index=False)
    stopped = covering("predict", "model", "rows.csv", "-o", "out.csv", status=2).stderr
    assert "line 2, column 'x': 'oops'" in stopped
    assert "--bad-rows reject" in stopped
    done = covering("predict", "model", "rows.csv", "--proba", "--bad-rows", "reject")
    found, bad = pd.read_csv(io.StringIO(done.stdout)), [0, 7, 8, 299]
    assert found.drop(index=bad, columns="reason").equals(
        pd.read_csv(io.StringIO(clean)).drop(index=bad)
    )
    assert found.dropna(subset="reason").index.tolist() == bad
    assert set(found.status[bad]) == {"rejected"}
    assert found.drop(columns=["status", "reason"]).loc[bad].isna().all(axis=None)
    assert found.reason[0] == "line 2, column 'x': 'oops' is not a number"
    assert "Rejected 4 of 300 rows" in done.stderr
    frame.to_csv(tmp_path / "more.csv", index=False)
    both = covering("predict", "model", "*.csv", "--bad-rows", "reject").stdout
    assert "rows.csv, line 2, column 'x'" in both


@pytest.mark.usefixtures("frame")
def test_export_says_what_it_tested_and_names_the_endings(covering, tmp_path):
    assert "of 1,000 made-up rows" in covering("export", "model", "-o", "m.onnx").stderr
    assert (tmp_path / "m.onnx").stat().st_size > 1000
    assert "end it in .onnx" in covering("export", "model", "-o", "m.pmml", status=2).stderr
