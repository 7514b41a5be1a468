"""Policies, segments, two models and suspect labels, through the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load

COSTS = "least-cost:miss.bad=6,refer=0.5"


def loans(n_rows, seed, noise=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(3), columns=["debt", "income"])
    frame["region"] = rng.choice(["north", "south"], n_rows)
    odds = 3 * frame.debt - 2 * frame.income + 2 * (frame.region == "south") - 3
    return frame.assign(y=np.where(noise * rng.logistic(size=n_rows) < odds, "bad", "good"))


@pytest.fixture
def fitted(tmp_path):
    def fit(name, columns=("debt", "income", "region"), seed=0, **options):
        frame = loans(3000, 0)
        clf = CoveringClassifier(random_state=seed, **options).fit(frame[[*columns]], frame.y)
        clf.save(tmp_path / name)
        return clf

    return fit


@pytest.fixture
def new(tmp_path):
    (frame := loans(2000, 1)).to_csv(tmp_path / "new.csv", index=False)
    return frame


def test_a_policy_is_typed_stated_and_costed_by_segment(covering, new, tmp_path):
    loans(3000, 0).to_csv(tmp_path / "old.csv", index=False)
    flags = f"--target y --decreasing debt --increasing income --rejection {COSTS} -o model"
    said = covering("fit", "old.csv", *flags.split()).stderr
    assert "The probability of good never rises with more debt." in said
    assert "It expects to give good to" in said
    assert load(tmp_path / "model").monotone == {"debt": -1, "income": 1}

    command = "evaluate", "new.csv", "--model", "model", "--by", "region"
    found, given = json.loads(covering(*command, "--json").stdout), load(tmp_path / "model")
    labels, risks = given.predict(new), given.predict_proba(new)[:, 0]
    misses = np.where(new.y == "bad", 6, 1)
    costs = np.where(labels == "rejected", 0.5, misses * (labels != new.y))
    forced = np.where(6 * risks > 1 - risks, "bad", "good")
    assert found["cost"] == pytest.approx(costs.mean())
    assert found["cost_never_referring"] == pytest.approx((misses * (forced != new.y)).mean())
    assert (found["cost_constant"], found["best_constant"]) == (0.5, None)
    assert found["budget_kept"] is None
    assert found["intervals"]["cost"][0] < found["cost"] < found["intervals"]["cost"][1]
    assert len(found["segments"]) == 2
    for each in found["segments"]:
        own = (new.region == each["segment"]).to_numpy()
        assert (each["rows"], each["cost"]) == (own.sum(), pytest.approx(costs[own].mean()))
        assert each["answers"] == pytest.approx({c: (labels[own] == c).mean() for c in set(new.y)})
    assert "The share of each segment that gets each answer" in covering(*command).stdout


def test_a_broken_budget_is_said_first(covering, fitted, new, tmp_path):
    clf = fitted("model", rejection="error-budget:rate=0.05")
    (later := loans(2000, 2, noise=3)).to_csv(tmp_path / "later.csv", index=False)
    errors = (clf.predict(later) != later.y)[clf.predict(later) != "rejected"].mean()
    first, second, *_ = covering("evaluate", "later.csv", "--model", "model").stdout.splitlines()
    assert first == "The budget of 5% errors is BROKEN on these rows."
    assert f"{errors:.1%} are wrong" in second
    page = clf.report(later, later.y)
    assert page.index(first) < page.index('class="cards"')
    assert json.loads(covering("evaluate", "new.csv", "--model=model", "--json").stdout)[
        "budget_kept"
    ]


@pytest.mark.usefixtures("new")
def test_two_models_are_compared_row_by_row(covering, fitted):
    fitted("full"), fitted("blind", ["debt", "region"])

    def compare(old, new, *flags):
        return covering("evaluate", "new.csv", "--model", old, "--model", new, *flags).stdout

    assert compare("blind", "full").startswith("full is better than blind")
    assert compare("full", "blind").startswith("blind is WORSE than full")
    same = json.loads(compare("full", "full", "--json"))["comparison"]
    assert (same["better"], same["answers_changed"]) == (None, 0)
    three = covering("evaluate", "new.csv", *["--model", "full"] * 3, status=2)
    assert "two models at most" in three.stderr


def test_flipped_labels_are_listed_by_their_place_in_the_file(covering, tmp_path):
    frame = loans(2000, 0, noise=0.1)
    flipped = np.flatnonzero(frame.debt < -0.7)[10::20]
    frame.loc[flipped, "y"], frame.loc[:4, "y"] = "bad", None
    frame.to_csv(tmp_path / "rows.csv", index=False)
    flags = f"--target y --folds 3 --suspects {len(flipped)} --json"
    listed = json.loads(covering("evaluate", "rows.csv", *flags.split()).stdout)["suspect_labels"]
    assert np.isin(flipped + 1, [each["row"] for each in listed]).mean() >= 0.85
    assert all(each["where"] == f"line {each['row'] + 1}" for each in listed)


def test_a_shift_is_an_exit_status_only_when_asked(covering, fitted, new, tmp_path):
    fitted("model")
    new.assign(debt=new.debt + 1).to_csv(tmp_path / "moved.csv", index=False)
    covering("drift", "model", "new.csv", "--fail-on-shift")
    assert "The answers are bad for" in covering("drift", "model", "moved.csv").stdout
    done = covering("drift", "model", "moved.csv", "--fail-on-shift", "--json", status=1)
    assert json.loads(done.stdout)["shifted"]


def test_why_and_explain_agree_and_a_fixed_column_stays(covering, fitted, new):
    fitted("model", rejection=COSTS)
    written = pd.read_csv(io.StringIO(covering("predict", "model", "new.csv", "--why").stdout))
    row = int(np.flatnonzero(written.prediction == "bad")[0])
    flags = f"--row {row + 1} --fixed debt --fixed region --json"
    why = json.loads(covering("explain", "model", "new.csv", *flags.split()).stdout)
    assert why["reasons"][0] == written.why_1[row]
    assert set(why["change"]["values"]) == {"income"}
