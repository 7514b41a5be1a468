"""Rows keep their labels on Dask's own scheduler, whose shuffles have no fixed order."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, InputError

REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("k"),
    "set_index": lambda frame: frame.set_index("k"),
    "sort_values": lambda frame: frame.sort_values("k"),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"k": rng.permutation(4000) // 20, "a": rng.normal(size=4000)})
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        yield table.assign(y=table.a > 0, w=1.0 * (table.a.abs() > 0.05))


@pytest.mark.parametrize("how", REORDERINGS)
def test_a_reordered_frame_keeps_its_labels_and_weights(table, how):
    frame = REORDERINGS[how](dd.from_pandas(table, npartitions=8))
    clf = CoveringClassifier(random_state=0).fit(frame[["a"]], frame.y, frame.w)
    assert clf.score(table[["a"]], table.y, table.w) > 0.99
    assert clf.score(frame[["a"]], frame.y, frame.w) > 0.99


def test_collections_that_are_shuffled_apart_are_refused(table):
    frame = dd.from_pandas(table, npartitions=8).shuffle("k")
    for X, y in (frame[["a"]].values, frame.y.values), (frame[["a"]], frame.y.compute()):
        with pytest.raises(InputError, match="not shuffled together"):
            CoveringClassifier().fit(X, y)
    frame = frame.persist()
    clf = CoveringClassifier(random_state=0).fit(frame[["a"]].values, frame.y.values)
    assert clf.score(table[["a"]].values, table.y) > 0.98
