import pytest

from covering_core import CoveringClassifier


def test_it_abstains_past_max_distance():
    clf = CoveringClassifier("hsc", rejection="nearest-cover:max_distance=0.25", scaling="none")
    decisions = clf.fit([[0], [1]], [5, 6]).decide([[0.3], [0.5], [1.2]])
    assert decisions.prediction.tolist() == [5, -1, 6]
    assert decisions.status.tolist() == ["fallback", "rejected", "fallback"]
    assert decisions.novelty == pytest.approx([0.2, 0.4, 0.2])


def test_each_view_votes_with_its_holding_or_nearest_region():
    clf = CoveringClassifier("hsc", "hsc-ensemble:width=1").fit([[0, 0, 0], [1, 1, 1]], [0, 1])
    assert clf.predict_proba([[0, 0.7, 5]])[0] == pytest.approx([1 / 3, 2 / 3])
