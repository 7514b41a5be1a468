import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from covering_core import CoveringClassifier, InputError, OptionError, load
from covering_hsc import Hsc

PETS = {
    "weight": [1.0, 1.2, None, 8.0, 9.0, 7.5],
    "coat": ["soft", "soft", "soft", "rough", None, "rough"],
}
KINDS = ["cat"] * 3 + ["dog"] * 3


def expected_failures(estimator):
    """Weights are not repeated rows, as in scikit-learn's own forests; some covers refuse them."""
    checks = ["sample_weight_equivalence_on_dense_data", "sample_weight_equivalence_on_sparse_data"]
    if estimator.cover in ("hsc", "rhc"):
        kinds = ("pandas_series", "not_an_array", "list", "shape", "not_overwritten")
        checks += [
            *(f"sample_weights_{kind}" for kind in kinds),
            "classifiers_one_label_sample_weights",
        ]
    return dict.fromkeys((f"check_{name}" for name in checks), "weights")


@parametrize_with_checks(
    [
        CoveringClassifier(),
        CoveringClassifier("sphere-forest"),
        CoveringClassifier("rhc"),
        CoveringClassifier("hsc", "hsc-ensemble", "lbbr"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_grid_search_in_worker_processes_over_a_pipeline(blobs):
    X, y, new = blobs
    grid = {"coveringclassifier__cover": ["rhc", Hsc(divisions=3)]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), CoveringClassifier(n_jobs=2)), grid, n_jobs=2
    ).fit(X, y)
    assert search.best_score_ > 0.7
    assert (pickle.loads(pickle.dumps(search)).predict(new) == search.predict(new)).all()


def test_threads_and_forks_get_the_same_answers(blobs):
    X, y, new = blobs
    new = np.tile(new, (10, 1))

    def run(_=None):
        return CoveringClassifier(n_jobs=2, random_state=0).fit(X, y).decide(new).novelty.tolist()

    expected = run()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [expected] * 4
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(run()))
    child.start()
    assert results.get(timeout=120) == expected
    child.join()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_and_gaps_are_matched_by_name(frame):
    clf = CoveringClassifier("rhc").fit(frame(PETS), KINDS)
    assert clf.feature_names_in_.tolist() == ["weight", "coat"]
    new = frame({"coat": ["Soft ", "wiry", None], "extra": [0, 0, 0], "weight": [1.0, 1.0, None]})
    decisions = clf.decide(new)
    assert decisions.prediction[0] == "cat"
    assert decisions.status.tolist() == ["covered", "fallback", "fallback"]
    assert (decisions.novelty[1:] >= 1).all()
    with pytest.raises(InputError, match="needs the column 'coat'"):
        clf.predict(frame({"weight": [1.0]}))


def test_lists_may_mix_numbers_text_and_gaps():
    rows = list(zip(*PETS.values(), strict=True))
    clf = CoveringClassifier("hsc").fit(rows, KINDS)
    assert [c.categories for c in clf.model_.encoder.schema.columns] == [(), ("", "rough", "soft")]
    assert clf.predict(rows).tolist() == KINDS


@pytest.mark.parametrize(
    "y",
    [
        np.array(["007", "7"]),
        np.array([True, False]),
        np.array([1, 200], np.uint8),
        np.array([-5, 2**62]),
        np.array([1.0, 2.0]),
        np.array(["x", "y"], object),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_come_back_as_given(y, tmp_path):
    CoveringClassifier("hsc").fit([[0], [1]], y).save(tmp_path / "m")
    predictions = load(tmp_path / "m").predict([[0], [1]])
    assert (predictions.tolist(), predictions.dtype) == (y.tolist(), y.dtype)
    widened = (
        CoveringClassifier("hsc", rejection="abstain").fit([[0], [1]], y).predict([[0], [1], [9]])
    )
    assert widened.tolist() == [*y.tolist(), -1 if y.dtype.kind in "iuf" else "rejected"]


def test_the_reject_label_is_saved_and_may_not_be_a_class(tmp_path):
    assert CoveringClassifier("hsc").fit([[0], [1]], [-1, 1]).predict([[0]]) == -1
    with pytest.raises(OptionError, match="also a class"):
        CoveringClassifier("hsc", rejection="abstain").fit([[0], [1]], [-1, 1])
    clf = CoveringClassifier("hsc", rejection="abstain", reject_label="none").fit(
        [[0], [1]], [-1, 1]
    )
    clf.save(tmp_path / "m")
    assert load(tmp_path / "m").predict([[0], [9]]).tolist() == [-1, "none"]
    assert clf.score([[0], [9]], [-1, 1]) == 0.5


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, 1], [1, np.inf]], [0, 1], "row 2 has infinity in column 'column2'"),
        (np.empty((0, 2)), [], "no rows"),
        ([[0], [1]], [0, 1, 1], "2 rows, but y has 3"),
        ([[0], [1]], ["a", None], "missing value"),
        ([[0], [1]], ["a", 1], "mixes text and numbers"),
        ([[0], [1]], [0.5, 1.5], "continuous"),
        (
            pd.DataFrame({"a": [*map(str, range(30)), "oops"]}),
            [0] * 31,
            "row 31, column 'a': 'oops'",
        ),
    ],
)
def test_bad_training_data_names_the_cause(X, y, message):
    with pytest.raises(InputError, match=message):
        CoveringClassifier().fit(X, y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0]], "has 1 features"),
        ([[0, -np.inf]], "infinity"),
        ([[0, "x"]], "row 1, column 'column2': 'x'"),
    ],
)
def test_bad_new_data_names_the_cause(X, message):
    with pytest.raises(InputError, match=message):
        CoveringClassifier("hsc").fit([[0, 0], [1, 1]], [0, 1]).predict(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cover": "oak"}, "choose from .*hsc, rhc"),
        ({"cover": "hsc:depth=2"}, "its options are divisions, max_depth"),
        ({"cover": "hsc:divisions=1"}, "from 2 to 1,000, got 1"),
        ({"cover": "hsc:divisions=two"}, "must be a whole number"),
        ({"cover": "rhc:growth=fast"}, "'bounded', 'paper'"),
        ({"splitter": "bagging:rows=nan"}, "must be a number"),
        ({"rejection": Hsc()}, "instance of RejectionStrategy"),
        ({"scaling": "z"}, "choose from robust, minmax, max, none"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(options, message):
    with pytest.raises(OptionError, match=message):
        CoveringClassifier(**options).fit([[0]], [0])
