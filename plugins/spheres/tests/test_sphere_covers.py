"""What both covers promise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import roc_auc_score

from covering_core import Context, CoveringClassifier, TrainingData, load
from covering_spheres import SphereForest, Spheres

pytestmark = pytest.mark.parametrize("cover", ["spheres", "sphere-forest"])


def fitted(cover, X, y, **options):
    return CoveringClassifier(cover, **{"random_state": 0} | options).fit(X, y)


def noisy(n_rows, n_classes=2):
    return make_classification(
        n_rows, 8, n_informative=5, n_classes=n_classes, flip_y=0.2, random_state=0
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), [(300, 2), (4500, 4)])
def test_the_seed_fixes_the_file_whatever_the_threads(cover, tmp_path, n_rows, n_classes):
    def saved(**options):
        fitted(cover, *noisy(n_rows, n_classes), **options).save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    assert saved(n_jobs=1) == saved(n_jobs=2) != saved(n_jobs=2, random_state=1)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(300, 3), (3500, 2)])
def test_a_rows_answer_does_not_depend_on_its_batch(cover, n_rows, n_classes):
    X, y = noisy(n_rows + 700, n_classes)
    clf, new = fitted(cover, X[700:], y[700:]), X[:700] * 1.5

    def answers(rows):
        return np.c_[clf.predict_proba(rows), clf.decide(rows).novelty, clf.predict(rows)]

    whole, order = answers(new), np.random.default_rng(0).permutation(700)
    for rows in np.split(order, [1, 2, 17, 80, 145, 402]):
        np.testing.assert_array_equal(answers(new[rows]), whole[rows])


@pytest.mark.parametrize(("width", "noise"), [(4, 0), (20, 0.5)])
def test_a_very_rare_class_far_from_the_rest_is_predicted(cover, width, noise):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(60_000, width)), rng.normal(size=(2000, width))
    y = (X[:, 1] > noise * rng.normal(size=60_000)).astype(int)
    y[:12], X[:12, 0], new[:100, 0] = 2, X[:12, 0] + 10, new[:100, 0] + 10
    is_rare = fitted(cover, X, y).predict(new) == 2
    assert is_rare[:100].mean() >= 0.9
    assert not is_rare[100:].any()


def test_hundreds_of_classes_on_a_small_grid_give_a_small_file(cover, tmp_path):
    X = np.random.default_rng(0).integers(0, 20, (8000, 2))
    y = X @ [20, 1]
    fitted(cover, X, y).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 600_000
    assert load(tmp_path / "model").score(X, y) > 0.99


@pytest.mark.filterwarnings("ignore::covering_core.DataWarning")
@pytest.mark.parametrize("n_rows", [1, 2, 3, 9, 10, 29, 30, 65])
@pytest.mark.parametrize(
    "kind", ["plain", "one class", "a lone row", "all lone", "a constant", "all constant"]
)
def test_a_degenerate_table_gives_probabilities_and_a_file(cover, tmp_path, n_rows, kind):
    rng, numbers = np.random.default_rng(0), np.arange(n_rows)
    X = rng.normal(size=(n_rows, 3)) * {"a constant": [1, 0, 1], "all constant": 0}.get(kind, 1)
    labels = {"one class": 0 * numbers, "a lone row": numbers == 0, "all lone": numbers}
    y, new = labels.get(kind, numbers % 2), np.vstack([X, rng.normal(size=(5, 3)) * 100])
    fitted(cover, X, y).save(tmp_path / "model")
    clf = load(tmp_path / "model")
    probabilities = clf.predict_proba(new)
    assert probabilities.shape == (len(new), len(set(y)))
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(clf.decide(new).novelty).all()


@pytest.mark.parametrize("n_rows", [20, 400, 3500])
def test_a_fit_reports_rising_progress_and_stops_when_that_raises(cover, n_rows):
    (X, y), sources, shares = noisy(n_rows), np.arange(8, dtype=np.int32), []
    data = TrainingData(np.ascontiguousarray(X), y.astype(np.int32), 2, sources, 0 * sources)
    part = {"spheres": Spheres, "sphere-forest": SphereForest}[cover]()
    part.grow(data, Context(np.random.default_rng(0), progress=shares.append))
    assert len(set(shares)) > 3
    assert [0, *shares, 1] == sorted([0, *shares, 1])

    def interrupt(done):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        part.grow(data, Context(np.random.default_rng(0), progress=interrupt))


@pytest.mark.parametrize(("coverage", "copies"), [(0.95, 1), (0.8, 1), (0.95, 3)])
def test_coverage_is_calibrated_and_duplicates_do_not_shrink_it(cover, coverage, copies):
    X, y = make_classification(7000, 12, n_informative=6, random_state=0)
    tiled = np.tile(X[:3000], (copies, 1)), np.tile(y[:3000], copies)
    decisions = fitted(f"{cover}:coverage={coverage}", *tiled).decide(X[3000:])
    assert (decisions.status == "covered").mean() == pytest.approx(coverage, abs=0.02)
    assert ((decisions.novelty <= 1) == (decisions.status == "covered")).all()


def test_an_unseen_class_is_novel(cover):
    X, y = load_digits(return_X_y=True)
    clf = fitted(cover, X[::2][y[::2] != 4], y[::2][y[::2] != 4])
    assert roc_auc_score(y[1::2] == 4, clf.decide(X[1::2]).novelty) > 0.95


@pytest.mark.parametrize("change", [{"x7": 15.0}, {"fixed": 0.01}, {"kind": "new"}], ids=str)
def test_one_far_column_or_one_new_category_is_never_covered(cover, change):
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 200))).add_prefix("x")
    frame = numbers.assign(fixed=0.001, kind="old")
    clf = fitted(cover, frame, frame["x0"] > 0)
    assert "covered" in clf.decide(frame[:20]).status
    assert "covered" not in clf.decide(frame[:20].assign(**change)).status


def test_a_few_useful_columns_are_found_among_hundreds(cover):
    X = np.random.default_rng(0).normal(size=(3000, 300))
    y = (X[:, :3] ** 2).sum(axis=1) > 2.4
    assert fitted(cover, X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.92
