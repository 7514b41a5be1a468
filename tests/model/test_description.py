from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from plain_export import boosted_probabilities, encoded

from covering_core import CoveringClassifier, OptionError, load


def orders(n_rows, n_classes, seed):
    rng = np.random.default_rng(seed)
    shop, kind, x = rng.integers(0, 40, n_rows), rng.integers(0, 5, n_rows), rng.normal(size=n_rows)
    seconds = rng.integers(0, 10**8, n_rows)
    columns = {
        "x": [None if each > 1.5 else each for each in x.tolist()],
        "shop": [f"s{each}" for each in shop],
        "kind": [["p", "q", "r", "s", None][each] for each in kind],
        "at": seconds.tolist(),
    }
    signal = x + shop % 2 + (shop * kind) % 3 + (seconds // 86400 % 7 > 4) + rng.normal(size=n_rows)
    frame = pd.DataFrame(columns).assign(at=seconds.astype("M8[s]"))
    return columns, frame, np.digitize(signal, np.linspace(0, 3, n_classes + 1)[1:-1])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_description_is_enough_to_predict_by(n_classes):
    clf = CoveringClassifier(random_state=0).fit(*orders(5000, n_classes, 0)[1:])
    (columns, new, _), description = orders(500, n_classes, 1), clf.describe()
    ((member,),) = description.partitions
    assert [each.encoder.name for each in description.features] == [
        "number",
        "target",
        "one-hot",
        "date",
    ]
    assert member.tree.boosted.tables
    found = boosted_probabilities(member.tree, encoded(description, columns))
    assert (np.abs(found - clf.predict_proba(new)).max(axis=1) < 1e-4).mean() > 0.98


def test_it_says_which_cells_leave_a_row_uncovered():
    x, shop, kind, at = CoveringClassifier().fit(*orders(2000, 2, 0)[1:]).describe().features
    assert (x.uncovered_gap, at.uncovered_gap) == (False, True)
    assert kind.categories == ("", "p", "q", "r", "s")
    assert kind.uncovered_values.tolist() == [False] * 5 + [True]
    assert len(shop.table) == len(shop.categories) + 1


def test_nothing_done_to_it_changes_the_model(blobs):
    X, y, new = blobs
    clf = CoveringClassifier("rhc").fit(X, y)
    before, description = clf.predict_proba(new), clf.describe()
    description.features[0].offset[:] = description.partitions[0][0].tree.centres[:] = 9
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        description.quorum = 0
    assert (clf.predict_proba(new) == before).all()


def test_a_vote_that_it_cannot_describe_is_refused():
    with pytest.raises(OptionError, match="fit it anew"):
        load(Path(__file__).parents[1] / "format_1/gaps/partitions.covering").describe()
