import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from covering_core import CoveringClassifier, DataWarning, OptionError, least_confidence, load


def overlapping(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    return rng.normal(size=(n_rows, 3)) + 1.2 * y[:, None], y


@given(st.integers(0, 10**6), st.sampled_from([0.02, 0.1, 0.3]))
def test_the_threshold_is_the_last_to_pass_the_binomial_test_before_one_fails(seed, rate):
    rng = np.random.default_rng(seed)
    confidence = np.repeat(np.linspace(0.5, 1, 8), 16 * rng.integers(20, 60))
    wrong, expected = rng.random(len(confidence)) > confidence, np.inf
    for cut in np.unique(confidence)[::-1]:
        answered = confidence >= cut
        if binomtest(wrong[answered].sum(), answered.sum(), rate, "less").pvalue > 0.1:
            break
        expected = cut
    assert least_confidence(confidence, wrong, rate, 0.9) == expected


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_threshold_breaks_the_budget_no_more_often_than_its_level_allows(is_calibrated):
    rng, broken = np.random.default_rng(0), []
    for _ in range(1000):
        confidence = 1 - 0.2 * rng.random(1500)
        chances = 1 - confidence if is_calibrated else np.full(1500, 0.0501)
        answered = confidence >= least_confidence(confidence, rng.random(1500) < chances, 0.05, 0.9)
        broken.append(chances[answered].sum() > 0.05 * answered.sum())
    assert np.mean(broken) <= 0.1


@pytest.mark.parametrize(
    "parts", [("spheres", None), ("sphere-forest", None), ("rhc", "bagging:members=20,columns=1")]
)
def test_the_budget_holds_and_the_share_is_as_expected(parts, tmp_path):
    clf = CoveringClassifier(*parts, "error-budget:rate=0.05", random_state=0)
    clf.fit(*overlapping(4000)).save(tmp_path / "model")
    new, truth = overlapping(20_000, seed=1)
    decisions = load(tmp_path / "model").decide(new)
    answered = decisions.status != "rejected"
    assert set(decisions.status) == {"covered", "rejected"}
    assert (decisions.prediction != truth)[answered].mean() < 0.055
    assert answered.mean() == pytest.approx(clf.model_.outlook.answered, abs=0.06)
    assert answered.mean() > 0.15


def test_a_budget_that_cannot_be_met_says_so_and_rejects_everything(tmp_path):
    X, y = overlapping(200)
    with pytest.warns(DataWarning, match="cannot be met"):
        clf = CoveringClassifier(rejection="error-budget:rate=0.001").fit(X, y)
    clf.save(tmp_path / "model")
    assert set(load(tmp_path / "model").predict(X)) == {-1}


def test_with_groups_the_budget_holds_for_new_groups():
    X, y = overlapping(800)
    X = X.repeat(6, axis=0) + np.random.default_rng(0).normal(size=(4800, 3)) / 100
    clf = CoveringClassifier(rejection="error-budget:rate=0.08", random_state=0)
    new, truth = overlapping(10_000, seed=1)
    labels = clf.fit(X, y.repeat(6), groups=np.arange(4800) // 6).predict(new)
    assert (labels != truth)[labels >= 0].mean() < 0.085
    assert (labels >= 0).mean() > 0.15


@pytest.mark.parametrize("option", ["rate=0", "rate=2", "confidence=1"])
def test_impossible_options_are_refused(option):
    with pytest.raises(OptionError, match=option.split("=")[0]):
        CoveringClassifier(rejection=f"error-budget:{option}").fit(*overlapping(50))
