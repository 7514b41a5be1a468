import re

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


def skewed(n_rows, seed, rare=0.15, gap=2.0):
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random(n_rows) < rare)
    return rng.normal(size=(n_rows, 2)) + gap * np.outer(y, [1, 0.5]), y


@pytest.mark.parametrize(("rare", "gap"), [(0.5, 1.5), (0.15, 2.5)])
def test_a_budget_for_each_class_holds_as_often_as_its_confidence_says(rare, gap):
    (new, truth), kept, both = skewed(40_000, 1000, rare, gap), [], []
    for seed in range(30):
        clf = CoveringClassifier(rejection="error-budget:rate=0.1,per_class=true", random_state=0)
        labels = clf.fit(*skewed(2000, seed, rare, gap)).predict(new)
        given = np.unique(labels[labels >= 0])
        kept.append(all((truth[labels == each] != each).mean() <= 0.1 for each in given))
        both.append(len(given) == 2)
    assert np.mean(kept) >= 0.85
    assert np.mean(both) > 0.5


def test_class_weights_spend_the_budget_on_the_class_that_they_favour():
    (X, y), (new, truth) = skewed(6000, 0, 0.07, 1.5), skewed(40_000, 1, 0.07, 1.5)
    plain, weighed = (
        CoveringClassifier(rejection="error-budget:rate=0.03", class_weight=weight, random_state=0)
        .fit(X, y)
        .predict(new)
        for weight in (None, "balanced")
    )
    assert (weighed == 1).mean() > 2 * (plain == 1).mean() + 0.005
    assert (weighed != truth)[weighed >= 0].mean() < 0.033


def test_a_rejected_row_keeps_its_own_probabilities():
    (X, y), (new, _) = overlapping(2000), overlapping(500, seed=1)
    clf = CoveringClassifier(rejection="error-budget:rate=0.05", random_state=0).fit(X, y)
    votes = CoveringClassifier(random_state=0).fit(X, y).predict_proba(new)
    assert (clf.predict(new) < 0).mean() > 0.2
    np.testing.assert_allclose(clf.predict_proba(new), votes, atol=1e-6)


def test_a_fit_says_how_often_it_gives_each_class_and_names_one_that_it_never_will(caplog):
    caplog.set_level("INFO", "covering")
    clf = CoveringClassifier(rejection="error-budget:rate=0.05,per_class=true", random_state=0)
    labels = clf.fit(*skewed(20_000, 0, 0.1, 1)).predict(skewed(20_000, 1, 0.1, 1)[0])
    (share,) = re.findall(r"It expects to give 0 to ([\d.]+)%", caplog.text)
    assert float(share) == pytest.approx(100 * (labels == 0).mean(), abs=4)
    assert "never to give 1" in caplog.text
    assert 1 not in labels
