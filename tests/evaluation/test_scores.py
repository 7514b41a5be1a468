import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from covering_core.data.labels import Target
from covering_core.evaluation.folds import forward_folds, make_folds
from covering_core.evaluation.scores import Scored, scores


@pytest.mark.parametrize("priors", [[0.8, 0.2], [0.5, 0.3, 0.2]])
def test_scores_are_scikit_learns(priors):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(3 * np.array(priors), 400)
    truth, codes = (
        np.array([rng.choice(len(priors), p=row) for row in shares]),
        shares.argmax(axis=1),
    )
    ranked = shares if len(priors) > 2 else shares[:, 1]
    assert scores(truth, codes, Scored(truth, shares)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, codes),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, codes),
            "majority_accuracy": (truth == 0).mean(),
            "log_loss": metrics.log_loss(truth, shares),
            "roc_auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
            "pr_auc": metrics.average_precision_score(truth, ranked),
        }
    )


@given(st.integers(0, 10**6))
def test_no_fold_trains_on_its_future_or_its_groups(seed):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(0, 12, 200), rng.integers(0, 150, 200).astype(np.int32)
    by_time = forward_folds(times, groups, 4)
    by_group = make_folds(Target(groups % 2, np.arange(2), groups=groups), 3, 2, seed)
    assert all(times[train].max() < times[test].min() for train, test in by_time)
    assert not any(set(groups[train]) & set(groups[test]) for train, test in by_time + by_group)
    assert sorted(np.concatenate([test for _, test in by_group])) == sorted(2 * [*range(200)])
