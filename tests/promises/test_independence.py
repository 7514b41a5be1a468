"""Copies, groups, weights and time: which rows hang together, and what follows from it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, Design, InputError, load
from covering_core.data.copies import find_copies
from covering_spheres import tuning

COVERS = ["spheres", "sphere-forest"]


def labels(rng, odds):
    return (rng.logistic(size=len(odds)) < odds).astype(np.int32)


def loss(clf, X, y):
    return -np.log(clf.predict_proba(X)[np.arange(len(y)), y]).mean()


def covered(clf, X):
    return (clf.decide(X).status == "covered").mean()


def columns(kind, rng, n_rows):
    Z = rng.normal(size=(n_rows, 24))
    return {
        "measured": Z[:, :5].round(2),
        "measured, with gaps": np.where(Z[:, 5:10] > 1, np.nan, Z[:, :5]),
        "many flags": 1.0 * (Z > 0),
        "few flags": 1.0 * (Z[:, :10] > 0),
        "a small grid": Z[:, :2].round(1).clip(-1, 1),
        "flags that go together": 1.0 * (Z[:, :1] + Z[:, 1:2] * np.sign(Z[0]) + Z / 2 > 0),
        "shops and their facts": Z[:200, :5][rng.integers(0, 200, n_rows)],
        "shops and their regions": rng.integers(0, 150, (n_rows, 1)) % [150, 4, 5] / 100,
        "a common row": Z[:, :5] * (rng.random((n_rows, 1)) < 0.7),
    }[kind]


@pytest.mark.parametrize("how", ["most twice", "thrice", "resampled", "oversampled"])
@pytest.mark.parametrize("kind", ["measured", "measured, with gaps", "many flags", "few flags"])
def test_copies_are_found(kind, how):
    if (kind, how) == ("few flags", "resampled"):
        pytest.skip("drawing from few possible rows is just what chance does")
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = columns(kind, rng, 1500)
        y = labels(rng, np.nan_to_num(X[:, 0]) - 3)
        rows = {
            "most twice": np.r_[:1500, :1400],
            "thrice": np.arange(4500) % 1500,
            "resampled": rng.integers(0, 1500, 1500),
            "oversampled": np.r_[:1500, rng.choice(np.flatnonzero(y), 1200)],
        }[how]
        cases, blocks = find_copies(X[rows], y[rows])
        firsts = np.unique(rows, return_index=True)[1][np.unique(rows, return_inverse=True)[1]]
        assert (cases == cases[firsts]).mean() > 0.99
        assert (blocks == blocks[cases]).all()


@pytest.mark.parametrize(
    "kind",
    [
        "few flags",
        "a small grid",
        "flags that go together",
        "shops and their facts",
        "shops and their regions",
        "a common row",
    ],
)
def test_rows_that_are_equal_by_chance_keep_their_worth(kind):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = columns(kind, rng, 4000)
        found = find_copies(X, labels(rng, 2 * X[:, 0] - 1))
        assert found is None or len(np.unique(found[0])) > 0.98 * len(X)


def test_a_large_look_up_table_is_no_table_of_copies():
    shops = np.random.default_rng(0).integers(0, 5000, 60_000, np.int32)
    assert find_copies(np.c_[shops, shops % 4], shops % 7) is None


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_folds_keep_blocks_whole_and_spread_them_evenly(seed, count):
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, 90, 200).astype(np.int32)
    folds = Design(y=blocks % 3, cases=blocks, blocks=blocks).folds(count, rng)
    by_block = pd.Series(folds).groupby(blocks)
    assert (by_block.nunique() == 1).all()
    for label in range(3):
        firsts = by_block.first()
        assert np.ptp(np.bincount(firsts[firsts.index % 3 == label], minlength=count)) <= 1


@pytest.mark.parametrize("n_rows", [40_000, 60_000])
def test_folds_spread_a_rare_class_evenly_in_a_table_of_any_size(n_rows):
    folds = Design(y=np.int32(np.arange(n_rows) < 12)).folds(6, np.random.default_rng(0))
    assert np.bincount(folds[:12]).tolist() == [2] * 6


@given(st.integers(0, 10**6))
def test_holders_match_a_plain_count(seed):
    cases, codes = np.random.default_rng(seed).integers(0, 30, (2, 100), np.int32)
    holders = Design(y=codes, cases=cases, blocks=cases).holders(codes, 31)
    assert holders.tolist() == [len(set(cases[codes == value])) for value in range(31)]


def test_rows_are_worth_as_many_as_are_independent():
    rng, cases = np.random.default_rng(0), np.arange(4000, dtype=np.int32) // 10
    design = Design(y=0 * cases, cases=cases, blocks=cases)
    assert design.effective_rows() == design.effective_rows(cases % 4 == 0) == pytest.approx(400)
    assert design.effective_rows(rng.random(4000) < 0.25) > 3300


@pytest.mark.parametrize("cover", COVERS)
def test_copies_change_neither_the_loss_nor_the_promises(cover):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(12_000, 6))).assign(shop=rng.integers(0, 12, 12_000))
    y, frame["shop"] = labels(rng, 2 * frame[0] + frame.shop % 2), frame.shop.map("s{}".format)
    rows, new, truth = np.r_[:2000, :1800], frame[2000:], y[2000:]
    once, copied = (
        CoveringClassifier(cover, random_state=0).fit(frame.iloc[each], y[each])
        for each in (np.arange(2000), rows)
    )
    assert loss(copied, new, truth) < 1.05 * loss(once, new, truth)
    assert covered(copied, new) == pytest.approx(0.95, abs=0.02)
    assert copied.predict_set(new)[np.arange(len(truth)), truth].mean() > 0.87


@pytest.mark.parametrize("n_rows", [tuning.LARGE_TABLE_ROWS - 1, tuning.LARGE_TABLE_ROWS])
def test_groups_are_held_out_whole_in_a_large_table(n_rows):
    rng = np.random.default_rng(0)
    people, groups = rng.normal(size=(8000, 8)), rng.integers(0, 2000, n_rows)
    y, X = labels(rng, 1.5 * people[:, 0]), people[groups] + rng.normal(size=(n_rows, 8)) / 50
    clf = CoveringClassifier(random_state=0).fit(X, y[groups], groups=groups)
    assert loss(clf, people[2000:], y[2000:]) < 0.6
    assert covered(clf, people[2000:]) > 0.92


@pytest.mark.parametrize("how", ["copies", "7 and 7.0", "c7 and C7"])
def test_evaluate_gets_no_help_from_a_rows_own_kin(covering, tmp_path, how):
    rng, who = np.random.default_rng(0), np.arange(1200) // 6
    frame = pd.DataFrame(rng.normal(size=(200, 3))[who]).add_prefix("x")
    flags = []
    if how != "copies":
        spellings = ("{}", "{}.0") if "." in how else ("c{}", "C{}")
        frame += rng.normal(size=frame.shape) / 100
        frame["g"], flags = [rng.choice(spellings).format(each) for each in who], ["--group", "g"]
    frame.assign(y=rng.choice(["p", "q"], 200)[who]).to_csv(tmp_path / "t.csv", index=False)
    done = covering("evaluate", "t.csv", "--target", "y", "--folds", 3, "--json", *flags)
    assert json.loads(done.stdout)["accuracy"] < 0.62


@pytest.mark.parametrize(
    ("ways", "purity", "unit"),
    [("a", 0.9, 1), ("abc", 1, 1), ("abc", 0.9, 50), ("abcdef", 0.9, 0.37)],
)
def test_a_table_of_counts_is_learned_summed_up_and_evaluated(
    covering, tmp_path, ways, purity, unit
):
    rates = np.random.default_rng(0).choice([1 - purity, purity], 40)
    table = pd.DataFrame(
        [
            (f"s{at}", way, label, unit * round(200 * (rate if label else 1 - rate)))
            for at, rate in enumerate(rates)
            for way in ways
            for label in (0, 1)
        ],
        columns=["store", "way", "y", "n"],
    )
    X = table[["store", "way"]]
    clf = CoveringClassifier(random_state=0).fit(X, table.y, table.n)
    assert clf.score(X, table.y, table.n) == pytest.approx(purity)
    assert "store" in clf.rules().to_sql()
    table.to_csv(tmp_path / "t.csv", index=False)
    done = covering("evaluate", "t.csv", "--target", "y", "--weight", "n", "--json")
    assert json.loads(done.stdout)["accuracy"] > purity - 0.03


def by_day(n_rows=3000):
    """Rows of 600 days, with a counter, a version that moves on, and a shock for every week."""
    rng, days = np.random.default_rng(0), np.arange(n_rows) * 600 // n_rows
    stamps = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "day": stamps.strftime("%Y%m%d").astype(int),
            "orders": days * 5 + rng.normal(size=n_rows),
            "version": [f"v{each}" for each in days // 110],
        }
    )
    return frame, labels(rng, frame.x + 2 * rng.normal(size=100)[days // 7]), pd.Series(stamps)


@pytest.mark.parametrize("cover", COVERS)
def test_with_time_later_rows_are_covered_and_not_overconfident(cover, tmp_path):
    frame, y, stamps = by_day()
    clf = CoveringClassifier(cover, random_state=0).fit(frame[:2000], y[:2000])
    assert covered(clf, frame[2000:]) < 0.1
    clf.fit(frame[:2000], y[:2000], time=stamps[:2000]).save(tmp_path / "m")
    assert load(tmp_path / "m").may_drift == ["day", "orders", "version"]
    assert covered(clf, frame[2000:]) > 0.92
    assert covered(clf, frame[2000:].assign(x=50)) == 0
    assert loss(clf, frame[2000:], y[2000:]) < 0.67


def test_a_time_is_a_date_a_number_a_text_or_a_columns_name():
    frame, y, stamps = by_day(600)
    times = stamps, stamps.to_numpy(), stamps.astype(str).tolist(), frame.day, "day"
    first, *others = (
        CoveringClassifier(random_state=0).fit(frame, y, time=time).predict_proba(frame)
        for time in times
    )
    assert all((each == first).all() for each in others)


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ([1, 2], "4 rows"),
        ([1, 2, None, 4], "row 3 has no time"),
        (list("abcd"), "numbers or dates"),
    ],
)
def test_wrong_times_are_named(time, message):
    with pytest.raises(InputError, match=message):
        CoveringClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1], time=time)


def test_the_commands_take_time_and_drift_names_it(covering, tmp_path):
    frame, y, _ = by_day()
    frame.assign(y=y)[:2000].to_csv(tmp_path / "past.csv", index=False)
    frame[2000:].to_csv(tmp_path / "later.csv", index=False)
    covering("fit", "past.csv", "--target", "y", "-o", "m")
    assert (
        "fit with --time, or name such columns in --may-drift"
        in covering("drift", "m", "later.csv").stdout
    )
    done = covering("fit", "past.csv", "--target", "y", "--time", "day", "-o", "m")
    assert "day, orders, version" in done.stderr
    assert json.loads(covering("drift", "m", "later.csv", "--json").stdout)["coverage"] > 0.92
    done = covering(
        "evaluate", "past.csv", "--target", "y", "--time", "day", "--folds", 3, "--json"
    )
    assert json.loads(done.stdout)["coverage"] > 0.9
