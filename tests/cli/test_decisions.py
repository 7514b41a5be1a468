"""Weights, groups, time, sets and drift, through the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load


@pytest.fixture
def frame(tmp_path):
    rng, customer = np.random.default_rng(0), np.arange(900) // 3
    frame = pd.DataFrame(rng.normal(size=(300, 2))[customer].round(3), columns=["x", "z"])
    frame["customer"], frame["worth"] = [f"C{n}" for n in customer], rng.integers(1, 5, 900)
    frame["day"] = np.datetime64("2024-01-01") + customer
    frame["y"] = np.where(rng.random(300) < 0.1, "<=50K", ">50K, or so")[customer]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame


def test_the_flags_fit_the_model_that_the_library_does(covering, frame, tmp_path):
    flags = "--target y --weight worth --group customer --may-drift z --ignore day -o model"
    covering("fit", "rows.csv", *flags.split(), "--class-weight", "<=50K=9,>50K, or so=1")
    clf = CoveringClassifier(class_weight={"<=50K": 9}, may_drift="z", random_state=0)
    clf.fit(frame[["x", "z"]], frame.y, frame.worth, frame.customer)
    assert load(tmp_path / "model").decide(frame).to_frame().equals(clf.decide(frame).to_frame())
    done = covering("predict", "model", "rows.csv", "--sets", "0.95")
    written = pd.read_csv(io.StringIO(done.stdout))
    assert (written.filter(like="set_").to_numpy() == clf.predict_set(frame, 0.95)).all()
    covered = (written.status == "covered").sum()
    assert done.stderr.splitlines()[-1].startswith(f"Covered {covered} of 900 rows")
    assert "expected about 855" in done.stderr
    assert json.loads(covering("drift", "model", "rows.csv", "--json").stdout) == json.loads(
        json.dumps(clf.drift(frame).to_json())
    )


def test_evaluate_is_not_fooled_by_groups_and_says_first_what_is_never_predicted(covering, frame):
    def evaluate(*flags):
        return covering("evaluate", "rows.csv", "--target", "y", "--folds", "3", *flags).stdout

    fooled = json.loads(evaluate("--json"))
    forward = json.loads(evaluate("--time", "day", "--group", "customer", "--json"))
    assert fooled["roc_auc"] > 0.8 > 0.7 > forward["roc_auc"]
    assert (forward["rows"], forward["folds"]) == (450, 3)
    assert forward["majority_accuracy"] == (frame.y[450:] != "<=50K").mean()
    assert evaluate("--group", "customer").startswith("Never predicted: <=50K.")


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--weight customer", "--weight takes a column of numbers"),
        ("--weight x", "give a finite one of zero or more"),
        ("--group y", "is the target"),
        ("--time customer", "numbers or dates"),
        ("--class-weight heavy", "balanced or LABEL=W"),
    ],
)
def test_a_wrong_flag_is_named(covering, flags, message):
    assert (
        message in covering("evaluate", "rows.csv", "--target=y", *flags.split(), status=2).stderr
    )
