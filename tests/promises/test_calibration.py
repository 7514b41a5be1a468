"""Probabilities and coverage on the tables that are hardest for them."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier

COVERS = ["spheres", "sphere-forest"]


def fitted(X, y, seed=0, cover="spheres", **options):
    return CoveringClassifier(cover, random_state=seed, **options).fit(X, y)


def loss(clf, X, y):
    return -np.log(clf.predict_proba(X)[np.arange(len(y)), y]).mean()


def covered(clf, X):
    return (clf.decide(X).status == "covered").mean()


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 100), (2, 1000), (32, 2000), (33, 2000)])
def test_probabilities_on_noise_are_no_worse_than_the_prior(cover, n_classes, n_rows):
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(5000, 8)), rng.permutation(5000) % n_classes
        prior = -np.log(np.bincount(y[:n_rows])[y[n_rows:]] / n_rows).mean()
        ratios.append(
            loss(fitted(X[:n_rows], y[:n_rows], seed, cover), X[n_rows:], y[n_rows:]) / prior
        )
    assert max(ratios) < 1.01


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("n_rows", [60_000, 210_000])
def test_a_very_rare_classs_mean_probability_follows_its_rate(cover, n_rows):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 4))
        y = rng.logistic(size=n_rows) < 1.5 * X[:, 0] + X[:, 1] - 9
        shares = fitted(X, y, seed, cover).predict_proba(rng.normal(size=(100_000, 4)))
        assert 0.75 < shares[:, 1].mean() / y.mean() < 1.33


@pytest.mark.parametrize(("n_rows", "coverage"), [(5, 0.95), (12, 0.95), (50, 0.95), (300, 0.99)])
def test_few_rows_cover_no_less_than_was_promised(n_rows, coverage):
    shares = []
    for seed in range(25):
        X = np.random.default_rng(seed).normal(size=(n_rows + 1000, 4))
        clf = fitted(X[:n_rows], X[:n_rows, 0] > 0, seed, f"spheres:coverage={coverage}")
        shares.append(covered(clf, X[n_rows:]))
    assert 1 - np.mean(shares) < 1.3 * (1 - coverage)


@pytest.mark.parametrize("cover", COVERS)
def test_a_few_distinct_rows_are_all_covered(cover):
    X = pd.DataFrame({"age": ["65+", "18-39", "40-64"] * 100, "sex": ["M", "F"] * 150})
    assert {covered(fitted(X, X.age == "65+", seed, cover), X) for seed in range(8)} == {1}


@pytest.mark.parametrize("kind", ["constant by chance", "rare texts", "stray gaps", "blank rows"])
def test_hard_rules_are_within_the_coverage(kind):
    shares = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        Z, luck = rng.normal(size=(2300, 60)), rng.random((2300, 60))
        frame = pd.DataFrame(
            {
                "constant by chance": np.where(luck < 0.004, 100 * Z, 0),
                "rare texts": np.char.add("v", rng.geometric(0.7, (2300, 12)).astype(str)),
                "stray gaps": np.where(luck < 0.002, np.nan, Z),
                "blank rows": np.where(luck[:, :2] < 0.4, np.nan, Z[:, :2]),
            }[kind]
        )
        shares.append(covered(fitted(frame[:300], Z[:300, 0] > 0, seed), frame[300:]))
    assert 0.935 < np.mean(shares) < 0.99


@pytest.mark.filterwarnings("ignore::covering_core.DataWarning")
def test_a_budget_that_no_model_can_keep_is_seldom_taken_on():
    n_answering = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.choice([-1, 1], 600), rng.normal(size=(600, 3))]
        y = (X[:, 0] > 0) ^ (rng.random(600) < 0.051)
        n_answering += (
            fitted(X, 1 * y, seed, rejection="error-budget:rate=0.05").predict(X) >= 0
        ).any()
    assert n_answering <= 7


@pytest.mark.parametrize("first", ["float32", "float64", "str"])
def test_a_number_is_the_same_as_float32_float64_or_text(first):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": rng.normal(size=4000), "rate": rng.choice([0.1, 0.2, 0.3, 0.7], 4000)}
    )
    frame["fixed"], y = 0.1, (frame.rate > 0.25) ^ (frame.x > 1)
    clf = fitted(frame[:3000].astype(first), y[:3000])
    forms = [frame[3000:].astype(each) for each in ("float32", "float64", "str")]
    novelties = [clf.decide(form).novelty for form in forms]
    assert all((each == novelties[0]).all() for each in novelties)
    assert (novelties[0] <= 1).mean() > 0.92
    assert not any(clf.drift(form).columns[0].shifted for form in forms)
    for dtype in "float32", "float64":
        database = sqlite3.connect(":memory:")
        frame[:3000].astype(dtype).to_sql("t", database)
        for rule in clf.rules():
            (count,) = database.execute(f"SELECT count(*) FROM t WHERE {rule.sql}").fetchone()
            assert count == rule.support


def test_whole_numbers_too_long_for_float32_stay_apart():
    days = 20_220_100 + np.random.default_rng(0).integers(1, 29, (2000, 1))
    assert fitted(days, days[:, 0] % 2).score(days, days[:, 0] % 2) > 0.99


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("sentinel", [-999_999_999, 1e30])
def test_a_common_far_sentinel_does_not_erase_its_column(cover, sentinel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    y, unknown = 1 * (rng.logistic(size=6000) < 3 * X[:, 0]), rng.random(6000) < 0.6
    X[unknown, 0] = sentinel
    known = np.flatnonzero(~unknown[3000:]) + 3000
    assert loss(fitted(X[:3000], y[:3000], cover=cover), X[known], y[known]) < 0.42
