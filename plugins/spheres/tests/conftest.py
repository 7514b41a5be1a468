import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier
from covering_spheres.boosting.loss import HONEST, Fit, n_outputs


@pytest.fixture(scope="session")
def plain_softmax():
    """Scores by output and row, as probabilities by class and row. One output is the log odds."""

    def softmax(scores):
        scores = np.vstack([0 * scores, scores] if len(scores) == 1 else scores).astype(float)
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    return softmax


@pytest.fixture(scope="session")
def random_fit(plain_softmax):
    """A booster's state, and its plain residuals and hessians by set of scores, output and row."""

    def make(rng, n_rows, n_classes, spread=1.0):
        outputs, y = n_outputs(n_classes), rng.integers(0, n_classes, n_rows)
        scores = rng.normal(0, spread, (2, outputs, n_rows)).astype(np.float32)
        shares = np.array([plain_softmax(each)[-outputs:] for each in scores])
        weights = np.stack([rng.uniform(0.5, 2, n_rows).astype(np.float32)] * 2)
        weights[HONEST, : n_rows // 4] = 0
        fit = Fit(y.astype(np.float32), weights, scores, shares.astype(np.float32))
        truth = np.eye(n_classes)[-outputs:, y]
        return fit, (truth - shares) * weights[:, None], shares * (1 - shares) * weights[:, None]

    return make


@pytest.fixture(scope="session", params=[2, 5], ids=["two classes", "five classes"])
def shop(request):
    """``spheres`` fitted where it needs thresholds, balls, gaps and an effect; and new rows."""
    rng, n_rows, n_classes = np.random.default_rng(0), 5500, request.param
    X, (till, day) = rng.normal(size=(n_rows, 4)), rng.integers(0, 12, (2, n_rows))
    scores = X @ rng.normal(size=(4, n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    scores += rng.normal(0, 1.5, (12, 12, n_classes))[till, day]
    X[rng.random(n_rows) < 0.1, 0] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(till=till, day=day)
    clf = CoveringClassifier("spheres", random_state=0)
    return clf.fit(frame[:5000], scores[:5000].argmax(axis=1)), frame[5000:]
