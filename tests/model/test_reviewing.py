"""Strategies that see every row, and that learn from out-of-fold votes."""

import attrs
import numpy as np
import pytest
from close_vote import CloseVote
from ellipsoids import KMeansEllipsoids

from covering_core import CoveringClassifier, Reviewer, State


@attrs.frozen(eq=False)
class Record(State):
    rows: int
    accuracy: float


@attrs.frozen
class Recorder(Reviewer):
    name = "recorder"
    interface_version = 1

    def fit_out_of_fold(self, rows, y):
        return Record(len(y), float((rows.labels == y).mean()))

    def state_class(self):
        return Record

    def review(self, rows, state):
        return rows.weights


def test_a_close_vote_is_rejected_though_its_row_is_covered(blobs):
    X, y, new = blobs
    plain = CoveringClassifier(random_state=0).fit(X, y)
    careful = CoveringClassifier(rejection=CloseVote(0.5), random_state=0).fit(X, y)
    second, first = np.sort(plain.predict_proba(new), axis=1)[:, -2:].T
    close, status = first - second < 0.5, plain.decide(new).status
    assert (close & (status == "covered")).any()
    assert careful.decide(new).status.tolist() == np.where(close, "rejected", status).tolist()
    assert (careful.predict(new) == np.where(close, "rejected", plain.predict(new))).all()
    why = careful.explain(new[close & (status == "covered")][:1])[0]
    assert (why.strategy, why.outside) == ("The strategy close-vote abstained.", ())


@pytest.mark.parametrize("splitter", [None, "bagging:members=3"])
@pytest.mark.parametrize("cover", ["hsc", "sphere-forest", "spheres", KMeansEllipsoids()], ids=str)
def test_out_of_fold_votes_know_nothing_of_their_own_labels(cover, splitter):
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))

    def record(y):
        clf = CoveringClassifier(cover, splitter and f"{splitter},columns=1", Recorder())
        return clf.set_params(random_state=0).fit(X, y).model_.rejection_state

    noise, signal = record(rng.integers(0, 2, 600)), record(X[:, 0] > 0.5)
    assert (noise.rows, noise.accuracy) == (600, pytest.approx(0.5, abs=0.07))
    assert signal.accuracy > 0.9


@pytest.mark.parametrize("splitter", [None, "hsc-ensemble"])
@pytest.mark.parametrize("cover", ["hsc", "rhc", "sphere-forest", KMeansEllipsoids()], ids=str)
def test_max_distance_is_the_reported_novelty_for_every_cover(cover, splitter, blobs):
    X, y, new = blobs
    clf = CoveringClassifier(cover, splitter, random_state=0)
    plain = clf.fit(X, y).decide(new)
    limit = float(np.median(plain.novelty[plain.status == "fallback"]))
    status = clf.set_params(rejection__max_distance=limit).fit(X, y).decide(new).status
    too_far = (plain.status == "fallback") & (plain.novelty > limit)
    assert too_far.any()
    assert status.tolist() == np.where(too_far, "rejected", plain.status).tolist()
