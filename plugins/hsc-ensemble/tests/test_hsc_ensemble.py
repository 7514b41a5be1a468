import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier


def groups(X):
    clf = CoveringClassifier("hsc", "hsc-ensemble").fit(X, [0, 1])
    return [member.columns.tolist() for member in clf.model_.committee.members]


def test_the_last_group_reuses_columns():
    assert groups(np.eye(2, 7)) == [[0, 1, 2], [3, 4, 5], [4, 5, 6]]
    assert groups(np.eye(2)) == [[0, 1]]


def test_a_text_column_counts_as_one():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 1], "text": ["x", "y"], "d": [0, 1]})
    assert groups(frame) == [[0, 1, 2, 3], [1, 2, 3, 4]]


@pytest.mark.parametrize(("quorum", "status"), [(1, "fallback"), (0.5, "covered"), (0, "covered")])
def test_the_quorum_decides_coverage(quorum, status):
    clf = CoveringClassifier("hsc", f"hsc-ensemble:width=1,quorum={quorum}").fit(
        [[0, 0], [1, 1]], [0, 1]
    )
    assert clf.decide([[0, 9], [9, 9]]).status.tolist() == [status, "fallback"]
