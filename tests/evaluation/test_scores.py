import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from covering_core import Design
from covering_core.evaluation.folds import forward_folds, make_folds
from covering_core.evaluation.scores import Scored, label_scores, probability_scores


def estimates(truth, shares, weights):
    scored = Scored(truth, shares, weights, np.arange(len(truth)))
    return label_scores(truth, shares.argmax(axis=1), weights) | probability_scores(scored)


@pytest.mark.parametrize("priors", [[0.8, 0.2], [0.5, 0.3, 0.2]])
def test_scores_are_scikit_learns(priors):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(3 * np.array(priors), 400)
    truth, codes = (
        np.array([rng.choice(len(priors), p=row) for row in shares]),
        shares.argmax(axis=1),
    )
    ranked = shares if len(priors) > 2 else shares[:, 1]
    weights = rng.uniform(0.1, 3, 400)
    by = {"sample_weight": weights}
    found = estimates(truth, shares, weights)
    assert {name: each.value for name, each in found.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, codes, **by),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, codes, **by),
            "majority_accuracy": np.average(truth == 0, weights=weights),
            "log_loss": metrics.log_loss(truth, shares, **by),
            "roc_auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr", **by),
            "pr_auc": metrics.average_precision_score(truth, ranked, **by),
        }
    )


@pytest.mark.parametrize("priors", [[0.9, 0.1], [0.5, 0.3, 0.2]], ids=str)
@pytest.mark.parametrize("kind", ["plain", "weights", "cases"])
def test_an_interval_holds_the_true_figure_in_95_percent_of_samples(priors, kind):
    rng = np.random.default_rng(0)

    def sample(n_cases):
        shares = rng.dirichlet(3 * np.array(priors), n_cases)
        truth = (rng.random((n_cases, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        cases = np.arange(n_cases).repeat(rng.integers(1, 6, n_cases) if kind == "cases" else 1)
        weights = rng.exponential(size=len(cases)) if kind == "weights" else np.ones(len(cases))
        return estimates(truth[cases], shares[cases], weights), cases

    true, held = sample(300_000)[0], []
    for found, cases in (sample(2000) for _ in range(600)):
        intervals = {name: each.interval(cases) for name, each in found.items()}
        held.append([low <= true[name].value <= high for name, (low, high) in intervals.items()])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.035)


@given(st.integers(0, 10**6))
def test_no_fold_trains_on_its_future_or_its_groups(seed):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(0, 12, 200), rng.integers(0, 150, 200).astype(np.int32)
    by_time = forward_folds(times, groups, 4)
    by_group = make_folds(Design(y=groups % 2, cases=groups, blocks=groups), 3, 2, seed)
    assert all(times[train].max() < times[test].min() for train, test in by_time)
    assert not any(set(groups[train]) & set(groups[test]) for train, test in by_time + by_group)
    assert sorted(np.concatenate([test for _, test in by_group])) == sorted(2 * [*range(200)])
