"""Any part works with any other, and degenerate data has the obvious answer."""

import attrs
import numpy as np
import pytest

from covering_core import CoveringClassifier, load

COVERS = ["hsc", "rhc", "sphere-forest", "spheres"]
SPLITTERS = [None, "hsc-ensemble", "bagging:members=5"]
REJECTIONS = [
    "nearest-cover",
    "nearest-cover:max_distance=0.3",
    "lbbr",
    "lbbr:combine=union",
    "abstain",
]


def assert_same(first, second, rows=slice(None)):
    for ours, theirs in zip(attrs.astuple(first), attrs.astuple(second), strict=True):
        np.testing.assert_array_equal(ours[rows], theirs)


@pytest.mark.parametrize("rejection", REJECTIONS)
@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("cover", [*COVERS, "rhc:distance=euclidean,reduce=true"])
def test_every_combination(cover, splitter, rejection, blobs, tmp_path):
    X, y, new = blobs
    clf = CoveringClassifier(cover, splitter, rejection, random_state=3).fit(X, y)
    decisions, shares = clf.decide(new), clf.predict_proba(new)
    answered = decisions.status != "rejected"
    assert clf.predict(new).tolist() == decisions.prediction.tolist()
    assert (
        clf.classes_[shares.argmax(axis=1)][answered].tolist()
        == decisions.prediction[answered].tolist()
    )
    assert shares.max(axis=1)[answered].tolist() == decisions.confidence[answered].tolist()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert "covered" in decisions.status
    assert (decisions.status != "covered").any()
    assert clf.score(X, y) > 0.75

    clf.save(tmp_path / "one")
    assert_same(decisions, load(tmp_path / "one").decide(new))
    clf.set_params(n_jobs=3).fit(X, y).save(tmp_path / "three")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "three").read_bytes()
    assert_same(decisions, clf.decide(np.tile(new, (9, 1))[::-1]), np.tile(np.arange(120), 9)[::-1])
    for rows in (slice(0, 1), slice(77, 78), slice(0, 0)):
        assert_same(decisions, clf.decide(new[rows]), rows)


DEGENERATE = {
    "one row": ([[1.0, 2.0]], [7]),
    "one class": ([[0.0], [1.0], [2.0]], [7, 7, 7]),
    "one column": ([[0.0], [1.0]], [0, 1]),
    "constant column": ([[5.0, 0], [5.0, 1], [5.0, 2], [5.0, 3]], [0, 0, 1, 1]),
    "huge": ([[-1.7e308], [-1e308], [1e308], [1.7e308]], [0, 0, 1, 1]),
    "huge and close": ([[1.0e308], [1.1e308], [1.6e308], [1.7e308]], [0, 0, 1, 1]),
    "huge among small": ([[0.0], [0.1], [0.9], [1.0], [1e308]], [0, 0, 1, 1, 1]),
    "tiny": ([[1e-300], [2e-300], [8e-300], [9e-300]], [0, 0, 1, 1]),
    "large and narrow": ([[1e15], [1e15 + 1], [1e15 + 8], [1e15 + 9]], [0, 0, 1, 1]),
    "xor": ([[0.0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
}


@pytest.mark.parametrize("scaling", ["robust", "none", "max"])
@pytest.mark.parametrize("name", DEGENERATE)
@pytest.mark.parametrize("cover", COVERS)
def test_degenerate_data_is_learned(cover, name, scaling, tmp_path):
    X, y = DEGENERATE[name]
    if (cover, name, scaling) == ("rhc", "huge among small", "max"):
        y = [0, 0, 0, 0, 1]  # their distances underflow, so the small rows count as one
    for rejection in ("nearest-cover", "lbbr"):
        clf = CoveringClassifier(cover, None, rejection, scaling=scaling, random_state=0).fit(X, y)
        clf.save(tmp_path / "model")
        assert load(tmp_path / "model").predict(X).tolist() == y
        far = clf.decide(np.full((2, len(X[0])), [[1.79e308], [-1.79e308]]))
        assert np.isfinite([far.novelty, far.confidence]).all()


@pytest.mark.parametrize("cover", COVERS)
def test_a_far_row_is_uncovered_and_takes_the_near_side(cover):
    clf = CoveringClassifier(cover, random_state=0).fit([[0], [1]], ["a", "b"])
    decisions = clf.decide([[0], [50], [1], [1e308]])
    assert decisions.status.tolist() == ["covered", "fallback", "covered", "fallback"]
    assert decisions.novelty[3] > decisions.novelty[1] > decisions.novelty[0]


@pytest.mark.parametrize("cover", COVERS)
def test_identical_rows_take_their_majority(cover):
    clf = CoveringClassifier(cover, random_state=0).fit([[1], [1], [1]], ["b", "a", "b"])
    assert clf.predict([[1]]).tolist() == ["b"]
    assert clf.model_.committee.members[0].tree.conflicts() == 1


@pytest.mark.parametrize("cover", ["hsc", "rhc"])
def test_rows_a_hair_apart_are_parted(cover):
    X, y = [[0], [0.5], [0.5 + 1e-12], [1]], [0, 0, 1, 1]
    assert CoveringClassifier(cover).fit(X, y).predict(X).tolist() == y
