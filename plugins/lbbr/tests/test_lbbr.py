import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from covering_core import CoveringClassifier


def plain_weights(X, y, x, combine):
    """For columns that run from 0 to 100."""
    shared = np.clip(X // 10, 0, 9) == np.clip(x // 10, 0, 9)
    if combine == "union":
        return np.bincount(y[shared.any(axis=1)], minlength=3)
    shared = shared[:, shared.any(axis=0)]
    return np.array(
        [
            (y == c).sum() * np.prod((shared[y == c].sum(axis=0) + 0.1) / ((y == c).sum() + 1))
            for c in range(3)
        ]
    )


@given(st.integers(0, 10**6), st.sampled_from(["product", "union"]))
def test_weights_match_plain_ones(seed, combine):
    rng = np.random.default_rng(seed)
    X, y = np.vstack([rng.integers(0, 101, (28, 4)), [0] * 4, [100] * 4]), np.arange(30) % 3
    queries = rng.integers(-20, 120, (10, 4))
    queries[:, 0] = 150
    clf = CoveringClassifier("hsc", rejection=f"lbbr:combine={combine}").fit(X, y)
    expected = np.array([plain_weights(X, y, x, combine) for x in queries])
    assert clf.predict_proba(queries) == pytest.approx(expected / expected.sum(1, keepdims=True))


def test_one_wild_row_does_not_squeeze_the_bins():
    X, y = load_iris(return_X_y=True)
    clf = CoveringClassifier("hsc:divisions=1000", rejection="lbbr")
    clf.fit(np.vstack([X[::2], [1e6] * 4]), np.append(y[::2], 0))
    weights = clf.model_.rejection_state.product(
        (X[1::2] - clf.model_.encoder.offset) / clf.model_.encoder.scale
    )
    assert (weights.argmax(axis=1) == y[1::2]).mean() > 0.85


def test_a_text_column_is_one_piece_of_evidence():
    frame = pd.DataFrame({"kind": list("ppqr"), "size": [0.0, 0, 0, 0]})
    clf = CoveringClassifier("hsc", rejection="lbbr").fit(frame, [0, 0, 1, 1])
    shares = clf.predict_proba(pd.DataFrame({"kind": ["p"], "size": [-1.0]}))
    assert shares[0] == pytest.approx([7 / 8, 1 / 8])
