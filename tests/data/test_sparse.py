import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from covering_core import CoveringClassifier, InputError, load
from covering_core.data.sparse import WIDE_COLUMNS


def problem(n_rows, width=3000):
    """The class is in 60 columns that are seldom filled, unless column 2 is far from zero."""
    rng = np.random.default_rng(0)
    y, X = (
        rng.integers(0, 3, n_rows),
        sparse.random_array((n_rows, width), density=8 / width, random_state=0).tolil(),
    )
    X[np.arange(n_rows), 10 + 20 * y + rng.integers(0, 20, n_rows)] = 1 + rng.random(n_rows)
    X[:, [2]] = (amounts := rng.normal(size=(n_rows, 1)).round(3)) * 1000
    X[0, width - 1] = 1
    return X.tocsr(), np.where(np.abs(amounts[:, 0]) > 1.3, 0, y)


def test_wide_input_is_packed_and_well_filled_columns_go_to_the_trees(tmp_path):
    X, y = problem(4000)
    CoveringClassifier(random_state=0).fit(X[:3000], y[:3000]).save(tmp_path / "m")
    clf, new = load(tmp_path / "m"), X[3000:]
    assert [each.name for each in clf.describe().features] == ["column3", "sparse columns"]
    assert clf.score(new, y[3000:]) > 0.9
    for same in new.tocsc(), sparse.coo_matrix(new), new.toarray():
        assert np.array_equal(clf.predict_proba(same), clf.predict_proba(new))
    assert (clf.n_features_in_, clf.feature_importances_.argmax()) == (3000, 2)
    assert clf.feature_importances_.sum() == pytest.approx(1)
    assert 0.9 < (clf.decide(new).status == "covered").mean() < 0.99
    rows = new[np.flatnonzero(y[3000:] == 2)[:20]]
    reasons = [each.cells.get("sparse columns", "") for each in clf.explain(rows)]
    assert sum(bool(re.search(r'has "[5-7]\d:', each)) for each in reasons) >= 15
    with pytest.raises(InputError, match=r"X has 2999 features, but .* expecting 3000"):
        clf.predict(new[:, :-1])
    with pytest.raises(InputError, match="infinite"):
        clf.predict(new * np.inf)


def test_narrow_input_and_input_whose_columns_are_named_in_settings_become_dense():
    for width, options in (WIDE_COLUMNS, {}), (WIDE_COLUMNS + 20, {"categorical": [5]}):
        clf = CoveringClassifier("rhc", **options).fit(*problem(200, width))
        assert len(clf.describe().features) == width
    assert len(CoveringClassifier("rhc").fit(*problem(200, width)).describe().features) == 2


def test_a_hashing_vectoriser_s_width_is_no_obstacle():
    X, y = problem(1000)
    X.resize(1000, 2**24)
    assert CoveringClassifier(random_state=0).fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.8


@pytest.mark.parametrize("options", [(), ("--scheduler", "local")])
def test_a_libsvm_file_is_packed_as_its_matrix_is(covering, tmp_path, options):
    X, y = problem(2000)
    X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)))
    (tmp_path / "in").mkdir()
    parts = {
        "in/a": slice(0, 800),
        "in/b": slice(800, 1500),
        "all": slice(1500),
        "new": slice(1500, None),
    }
    for name, rows in parts.items():
        dump_svmlight_file(X[rows], y[rows], f"{tmp_path}/{name}.libsvm", zero_based=False)
    covering("fit", "in/*.libsvm" if options else "all.libsvm", "-o", "m", *options)
    lines = covering("predict", "m", "new.libsvm").stdout.splitlines()[1:]
    found = [int(line.split(",")[0]) for line in lines]
    assert found == list(map(int, load(tmp_path / "m").predict(X[1500:])))
    assert np.mean(found == y[1500:]) > 0.9
    assert (
        "no column '1'"
        in covering("fit", "all.libsvm", "--ignore", "1", "-o", "m", status=2).stderr
    )
