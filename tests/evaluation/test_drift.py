import json

import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, InputError
from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.profile import Profile
from covering_core.data.table import Table


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "centred": rng.normal(size=n_rows),
            "spend": np.exp(rng.normal(4, 1, n_rows)),
            "calls": rng.poisson(3, n_rows),
            "gain": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(50, 5, n_rows)),
            "plan": rng.choice(["basic", "plus", "max"], n_rows),
            "town": [f"town {n}" for n in rng.integers(0, 150, n_rows)],
            "day": np.datetime64("2024-01-01") + rng.integers(0, 300, n_rows) + 400 * seed,
        }
    )


@pytest.fixture(scope="module")
def clf():
    frame = customers(4000, 0)
    return CoveringClassifier(random_state=0).fit(frame, frame.centred > 0)


@given(st.integers(0, 10**6), st.integers(1, 300))
def test_the_counts_are_those_of_plain_comparisons(seed, n_rows):
    rng = np.random.default_rng(seed)
    known, new = np.where(
        rng.random((2, n_rows, 3)) < 0.2, np.nan, rng.integers(0, 40, (2, n_rows, 3))
    )
    rows, single = (
        Dataset.of(Table(known), Target.from_labels(np.zeros(n_rows, int))),
        np.ones(3, bool),
    )
    edges = Profile.of(rows, single, seed).edges
    counted = Profile.empty(edges, single).adding(new[:7]).adding(new[7:])
    assert all(set(edges[at]) <= {0, *known[:, at]} for at in range(3))
    assert (counted.below == (new[:, :, None] < edges).sum(axis=0)).all()
    assert (counted.at_most == (new[:, :, None] <= edges).sum(axis=0)).all()
    assert (counted.sums == np.nansum(new, axis=0)).all()
    assert counted.bins(1)[1].sum() == (~np.isnan(new[:, 1])).sum()


@pytest.mark.parametrize("n_rows", [1, 30, 1000])
def test_unshifted_rows_seldom_name_a_column(clf, n_rows):
    named = [clf.drift(customers(n_rows, seed)).columns[0].shifted for seed in range(1, 41)]
    assert sum(named) <= 3


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("centred", lambda cells: cells * 1.3, "its mean went from"),
        ("spend", lambda cells: cells * 1.2, "its mean went from"),
        ("calls", lambda cells: cells.where(cells.index % 4 > 0, 0), "is 0 in"),
        ("gain", lambda cells: cells * np.nan, "is missing in 100.0% of rows"),
        ("plan", lambda cells: cells.where(cells.index % 20 > 0, "new"), "new value in 5.0%"),
        ("plan", lambda cells: cells.replace("max", "plus"), "is plus in"),
    ],
)
def test_the_column_that_moved_is_named_first_with_how(clf, name, change, words):
    frame = customers(1000, 1)
    found = clf.drift(frame.assign(**{name: change(frame[name])}))
    assert [each.name for each in found.columns if each.shifted] == [name]
    assert words in found.columns[0].note
    assert f"  {name} {found.columns[0].note}" in str(found)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["expected_coverage"] == 0.95


def test_the_note_is_true_of_the_rows(clf):
    frame = customers(1000, 1).assign(calls=lambda rows: rows.calls + 2)
    _, *relation, bound, _, share = clf.drift(frame).columns[0].note.split("%")[0].split()
    compare = {"above": "gt", "at least": "ge", "below": "lt", "at most": "le"}[" ".join(relation)]
    assert 100 * getattr(frame.calls, compare)(float(bound)).mean() == pytest.approx(float(share))


def test_pieces_give_the_same_as_the_whole_and_no_rows_are_refused(blobs):
    X, y, new = blobs
    clf = CoveringClassifier("rhc").fit(X, y)
    assert clf.drift(dask.array.from_array(new, (50, 2))) == clf.drift(new)
    assert clf.drift(new).expected_coverage is None
    with pytest.raises(InputError, match="no rows"):
        clf.drift(new[:0])


@pytest.mark.parametrize(
    ("n_values", "share", "value"), [(3000, 1, "unknown"), (50_000, 1, "z77"), (500, 0.3, "z77")]
)
def test_one_of_many_values_that_takes_over_is_named(n_values, share, value):
    def rows(n_rows, seed):
        rng = np.random.default_rng(seed)
        shops = np.char.add("z", rng.integers(0, n_values, n_rows).astype(str)).astype(object)
        return pd.DataFrame({"x": rng.normal(size=n_rows), "shop": shops})

    X, new = rows(5000, 0), rows(1000, 1)
    clf = CoveringClassifier(keep_identifiers=True, random_state=0).fit(X, X.x > 0)
    assert sum(clf.drift(rows(20_000, seed)).columns[0].shifted for seed in range(1, 9)) <= 1
    new.loc[: 1000 * share - 1, "shop"] = value
    found = clf.drift(new).columns[0]
    assert (found.name, found.shifted) == ("shop", True)
    assert value in found.note


def test_a_column_that_has_moved_on_is_given_its_cure(clf):
    frame = customers(1000, 1)
    found = clf.drift(frame.assign(calls=frame.calls + 30, spend=frame.spend * 1.3))
    assert {each.name: each.moved_on for each in found.columns[:2]} == {
        "calls": True,
        "spend": False,
    }
    assert "calls. If that is only time passing, fit with `time`" in str(found)


def noisy(n_rows, seed, n_classes, gap):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, n_classes, n_rows)
    return rng.normal(size=(n_rows, 5)) + gap * np.eye(n_classes, 5)[y], y


@pytest.mark.parametrize("cover", ["spheres", "sphere-forest"])
@pytest.mark.parametrize(("n_rows", "n_classes", "gap"), [(300, 2, 1), (2000, 4, 3), (6000, 2, 1)])
def test_unshifted_rows_seldom_shift_the_outputs(cover, n_rows, n_classes, gap):
    alarms = 0
    for seed in range(20):
        clf = CoveringClassifier(cover, random_state=0).fit(*noisy(n_rows, seed, n_classes, gap))
        outputs = clf.drift(noisy(10_000, 100 + seed, n_classes, gap)[0]).outputs
        alarms += any(each.shifted for each in outputs)
    assert alarms <= 1


def test_a_broken_relation_shows_in_the_outputs_though_no_column_moved():
    clf = CoveringClassifier(random_state=0).fit(*noisy(4000, 0, 2, 2))
    found = clf.drift(np.random.default_rng(0).permuted(noisy(2000, 1, 2, 2)[0], axis=0))
    assert not any(each.shifted for each in found.columns)
    assert found.shifted
    assert "The confidence is 0." in str(found)
