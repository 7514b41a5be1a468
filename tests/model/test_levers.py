"""Class weights, sample weights, groups, columns that may drift, and prediction sets."""

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, InputError, OptionError, load

CALIBRATED = ["spheres", "sphere-forest"]


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    bad = rng.random(n_rows) < 0.05
    return rng.normal(size=(n_rows, 3)) + 0.7 * bad[:, None], np.where(bad, "bad", "good")


@pytest.mark.parametrize("parts", [("spheres",), ("sphere-forest",), ("rhc", "bagging:members=20")])
def test_class_weights_change_labels_and_not_probabilities(parts, tmp_path):
    (X, y), (new, truth) = loans(2000), loans(2000, seed=1)
    plain = CoveringClassifier(*parts, random_state=0).fit(X, y)
    CoveringClassifier(*parts, class_weight="balanced", random_state=0).fit(X, y).save(
        tmp_path / "m"
    )
    weighted = load(tmp_path / "m")
    labels, shares = weighted.predict(new), weighted.predict_proba(new)
    assert weighted.class_weight == "balanced"
    assert (shares == plain.predict_proba(new)).all()
    assert (labels == weighted.decide(new).prediction).all()
    assert (labels == np.where(shares[:, 0] > (y == "bad").mean(), "bad", "good")).all()
    caught = [(each[truth == "bad"] == "bad").mean() for each in (plain.predict(new), labels)]
    assert caught[1] > caught[0] + 0.2
    changed = (labels != plain.predict(new)) & (weighted.decide(new).status == "covered")
    assert weighted.explain(new[changed][:1])[0].strategy == "The class weights chose bad."


@pytest.mark.parametrize(
    ("given", "message"),
    [("even", "'balanced' or"), ({"awful": 3}, "names 'awful'"), ({"bad": -1}, "zero or more")],
)
def test_wrong_class_weights_are_named(given, message):
    with pytest.raises(OptionError, match=message):
        CoveringClassifier(class_weight=given).fit(*loans(200))


@pytest.mark.parametrize("cover", CALIBRATED)
def test_heavier_rows_win_and_rows_of_no_weight_leave_no_trace(cover):
    rng = np.random.default_rng(0)
    X, trusted = rng.random((1200, 2)), rng.random(1200) < 0.4
    y = (X[:, 0] > 0.5) == trusted
    clf = CoveringClassifier(cover, random_state=0)
    assert clf.fit(X, y, np.where(trusted, 30, 1)).score(X, X[:, 0] > 0.5) > 0.9
    without = clf.fit(X[trusted], y[trusted]).predict_proba(X)
    assert (clf.fit(X, y, trusted).predict_proba(X) == without).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_weight": [1, -1, 1, 1]}, "row 2 has the weight -1"),
        ({"sample_weight": [1, 1, np.nan, 1]}, "row 3 has no weight"),
        ({"sample_weight": [1, 1]}, "4 rows"),
        ({"groups": ["a", None, "b", "b"]}, "row 2 has no group"),
        ({"groups": [7, 7, 7, 7]}, "one group"),
    ],
)
def test_wrong_weights_and_groups_are_named(given, message):
    with pytest.raises(InputError, match=message):
        CoveringClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1], **given)


def test_a_cover_that_cannot_use_weights_or_drift_refuses_them():
    with pytest.raises(OptionError, match="'rhc' cannot use sample weights"):
        CoveringClassifier("rhc").fit([[0], [1]], [0, 1], [1, 2])
    with pytest.raises(OptionError, match="may_drift"):
        CoveringClassifier("hsc", may_drift=[0]).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("cover", CALIBRATED)
def test_with_groups_coverage_and_confidence_hold_for_new_groups(cover):
    rng, groups = np.random.default_rng(0), np.arange(6000) // 6
    frame = pd.DataFrame(rng.normal(size=(1000, 5))[groups] + rng.normal(size=(6000, 5)) / 30)
    frame["street"], y = [f"street {n}" for n in groups], rng.integers(0, 2, 1000)[groups]
    clf = CoveringClassifier(cover, random_state=0).fit(
        frame[:3000], y[:3000], groups=groups[:3000]
    )
    decisions = clf.decide(frame[3000:])
    assert (decisions.status == "covered").mean() == pytest.approx(0.95, abs=0.04)
    assert decisions.confidence.mean() < 0.72


@pytest.mark.parametrize("n_groups", [2, 3, 5])
@pytest.mark.parametrize("n_rows", [60, 4000])
def test_a_few_groups_are_enough(n_groups, n_rows):
    X = np.random.default_rng(0).random((n_rows, 2))
    clf = CoveringClassifier(random_state=0).fit(
        X, X[:, 0] > 0.5, groups=np.arange(n_rows) % n_groups
    )
    assert clf.score(X, X[:, 0] > 0.5) > 0.9


@pytest.mark.parametrize("cover", CALIBRATED)
def test_a_column_that_may_drift_makes_no_row_strange(cover, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000), "visits": rng.poisson(20, 2000), "app": "v1"})
    later = frame[1000:].assign(visits=5000, app="v2")
    clf = CoveringClassifier(cover, random_state=0).fit(frame[:1000], frame.x[:1000] > 0)
    assert set(clf.decide(later).status) == {"fallback"}
    clf.set_params(may_drift=["visits", "app"]).fit(frame[:1000], frame.x[:1000] > 0)
    clf.save(tmp_path / "model")
    assert (load(tmp_path / "model").decide(later).status == "covered").mean() > 0.88
    assert [each.name for each in clf.drift(later).columns] == ["x"]


@pytest.mark.parametrize("cover", CALIBRATED)
def test_a_gap_is_strange_where_there_never_was_one(cover):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 2)), columns=["full", "holey"])
    frame.loc[::4, "holey"] = np.nan
    clf = CoveringClassifier(cover, random_state=0).fit(frame, frame.full > 0)
    usual, strange = clf.explain(pd.DataFrame({"full": [1, np.nan], "holey": [np.nan, 0]}))
    assert usual.status == "covered"
    assert strange.outside[0].note == "full is missing, and never was in training"


def test_text_that_is_often_new_does_not_spend_the_coverage():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"c{at}": rng.geometric(0.6, 2100) for at in range(12)})
    frame, y = frame.map("v{}".format), rng.integers(0, 2, 2100)
    clf = CoveringClassifier(random_state=0).fit(frame[:100], y[:100])
    assert (clf.decide(frame[100:]).status == "covered").mean() > 0.88


def test_coverage_holds_where_it_matters_how_common_a_value_is():
    rng = np.random.default_rng(0)
    jobs = rng.zipf(1.2, 6000)
    frame = pd.DataFrame({"job": [f"job {n}" for n in jobs], "x": rng.normal(size=6000)})
    y = rng.random(6000) < np.where(jobs > 100, 0.7, 0.2)
    clf = CoveringClassifier(random_state=0).fit(frame[:3000], y[:3000])
    assert (clf.decide(frame[3000:]).status == "covered").mean() == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_sets_hold_the_true_class_as_often_as_asked(level, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 9000)
    X = rng.normal(size=(9000, 4)) + 1.3 * np.eye(4)[y]
    CoveringClassifier(random_state=0).fit(X[:4000], y[:4000]).save(tmp_path / "model")
    clf = load(tmp_path / "model")
    sets, rows = clf.predict_set(X[4000:], level), np.arange(5000)
    assert sets[rows, y[4000:]].mean() == pytest.approx(level, abs=0.025)
    assert sets[rows, clf.predict(X[4000:])].all()


def test_sets_are_refused_with_no_held_out_votes_or_no_level(blobs):
    X, y, new = blobs
    with pytest.raises(OptionError, match="held-out"):
        CoveringClassifier("rhc").fit(X, y).predict_set(new)
    with pytest.raises(OptionError, match="between 0 and 1"):
        CoveringClassifier().fit(X, y).predict_set(new, 90)


def test_decisions_as_a_frame_keep_the_index(blobs):
    X, y, new = blobs
    clf, rows = CoveringClassifier("rhc").fit(X, y), pd.DataFrame(new[:3], index=[7, 5, 9])
    frame = clf.decide(rows).to_frame()
    assert list(frame) == ["prediction", "status", "confidence", "novelty"]
    assert frame.prediction.to_dict() == dict(zip([7, 5, 9], clf.predict(new[:3]), strict=True))
