import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from covering_core import CoveringClassifier, load
from covering_spheres import tuning
from covering_spheres.boosting.linear import Linear
from covering_spheres.boosting.start import Start
from covering_spheres.calibration import Calibration, calibrate
from covering_spheres.units import Units


@pytest.mark.parametrize("n_classes", [4, tuning.MANY_CLASSES, tuning.MANY_CLASSES + 1, 120])
def test_a_linear_problem_is_learned_as_well_as_by_logistic_regression(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 20))
    weights = rng.normal(size=(20, n_classes))
    odds = X @ (3 * weights / np.linalg.norm(weights, axis=0))
    y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    ours, peer = (
        log_loss(y[5000:], model.fit(X[:5000], y[:5000]).predict_proba(X[5000:]))
        for model in (CoveringClassifier(random_state=0), LogisticRegression())
    )
    assert ours < 1.03 * peer


def test_trees_learn_many_classes_that_no_line_parts_at_any_number_of_threads(tmp_path):
    X = np.random.default_rng(0).random((6000, 3))
    y = (X[:, 0] * 8).astype(int) * 5 + (np.sin(X[:, 1] * 9) * 2.49 + 2.5).astype(int)
    one, two = (
        CoveringClassifier(random_state=0, n_jobs=n).fit(X[:5000], y[:5000]) for n in (1, 2)
    )
    two.save(tmp_path / "model")
    assert one.score(X[5000:], y[5000:]) > 0.95
    assert np.array_equal(one.predict_proba(X), load(tmp_path / "model").predict_proba(X))
    assert np.array_equal(one.predict_proba(X[9:10]), one.predict_proba(X)[9:10])


@pytest.mark.parametrize("outputs", [1, 5])
def test_a_start_is_a_weighted_sum_of_runs(outputs):
    rng = np.random.default_rng(0)
    X, (bias, prior), factors = (
        rng.normal(size=(40, 12)),
        rng.normal(size=(2, outputs)),
        np.array([0.5, 2]),
    )
    start = Start(linear=None, columns=np.int32([1, 6]), factors=factors, bias=bias, prior=prior)
    scores = 0.5 * X[:, 1 : 1 + outputs] + 2 * X[:, 6 : 6 + outputs] + bias
    shares = softmax(np.pad(scores + prior, ((0, 0), (int(outputs == 1), 0))), axis=1)
    assert pytest.approx(scores, abs=1e-5) == start.scores(X).T
    assert start.probabilities(X) == pytest.approx(shares)
    calibration = Calibration(slope=0.7, factors=0.5 + rng.random(shares.shape[1]))
    expected = calibrate(shares, calibration)
    assert start.calibrated(calibration).probabilities(X) == pytest.approx(expected, abs=1e-5)


def test_linear_scores_are_a_product_with_clipped_columns():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_cauchy((50, 6)), rng.normal(size=(7, 9)).astype(np.float32)
    linear = Linear(units=(units := Units.of(X)), reach=1.0, weights=weights)
    expected = ((X - units.offset) / units.scale).clip(-1, 1) @ weights[:-1] + weights[-1]
    assert linear.scores(X) == pytest.approx(expected, abs=1e-5)
