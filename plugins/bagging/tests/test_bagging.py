from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

from covering_core import CoveringClassifier


def test_members_get_their_shares_of_rows_and_columns():
    X, y = load_wine(return_X_y=True)
    clf = CoveringClassifier("hsc", "bagging:members=5,rows=0.5,columns=0.3", random_state=0)
    members = clf.fit(X, y).model_.committee.members
    assert [(m.tree.counts.support.sum(), len(m.columns)) for m in members] == [(89, 4)] * 5
    assert len({tuple(member.columns) for member in members}) > 1


def test_bagged_spheres_beat_one_tree():
    X, y = load_wine(return_X_y=True)
    alone = cross_val_score(CoveringClassifier("rhc"), X, y).mean()
    assert (
        cross_val_score(CoveringClassifier("rhc", "bagging", random_state=0), X, y).mean() > alone
    )
