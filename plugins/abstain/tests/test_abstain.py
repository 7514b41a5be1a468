import numpy as np

from covering_core import CoveringClassifier


def test_an_uncovered_row_gets_no_label_and_the_prior():
    clf = CoveringClassifier("hsc", rejection="abstain").fit([[0], [0], [0], [1]], list("aaab"))
    decisions = clf.decide([[0], [50]])
    assert decisions.prediction.tolist() == ["a", "rejected"]
    assert decisions.status.tolist() == ["covered", "rejected"]
    assert np.isnan(decisions.confidence[1])
    assert clf.predict_proba([[50]]).tolist() == [[0.75, 0.25]]
