"""A summary's SQL gives the library's rows in real databases, whatever the columns hold."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier

COLUMNS = {
    "boolean": lambda u: u > 0.5,
    "duration": lambda u: pd.to_timedelta((u * 1e5).round(), "s"),
    "timestamp": lambda u: pd.Timestamp("2024-01-01") + pd.to_timedelta((u * 500).round(), "h"),
    "zoned": lambda u: COLUMNS["timestamp"](u).tz_localize("Asia/Kolkata"),
    "float32": lambda u: u.round(1).astype(np.float32),
    "float64": lambda u: u.round(1),
    "few texts": lambda u: np.array(["a", "it's", "c", "d"], object)[(4 * u).astype(int)],
    "many texts": lambda u: np.char.add("v", (20 * u).astype(int).astype(str)).astype(object),
}


def in_duckdb(frame, case):
    database = duckdb.connect()
    database.execute("SET TimeZone = 'America/New_York'")
    return [label for (label,) in database.execute(f"SELECT {case} FROM frame").fetchall()]


def in_sqlite(frame, case):
    """It has no types for them, so a duration is stored in seconds and an instant in UTC."""
    if frame.cell.dtype.kind == "m":
        frame = frame.assign(cell=frame.cell.dt.total_seconds())
    elif getattr(frame.cell.dtype, "tz", None):
        frame = frame.assign(cell=frame.cell.dt.tz_convert("UTC"))
    frame.to_sql("frame", database := sqlite3.connect(":memory:"))
    return [label for (label,) in database.execute(f"SELECT {case} FROM frame")]


def table_of(kind, seed):
    rng = np.random.default_rng(seed)
    u, other = rng.random((2, 3000))
    y = np.where(u + other / 4 + rng.normal(0, 0.03, 3000) > 0.6, "high", "low")
    return pd.DataFrame({"cell": COLUMNS[kind](u), "other": other}), y


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_case_gives_each_row_the_label_of_its_rule(kind):
    clf, new = (
        CoveringClassifier(random_state=0).fit(*table_of(kind, 0)),
        table_of(kind, 1)[0][:150],
    )
    new.loc[::7, "other"] = np.nan
    if "texts" in kind:
        new.loc[::5, "cell"], new.loc[::11, "cell"] = "unheard of", None
    case, expected = clf.rules().to_sql(), [each.region.label for each in clf.explain(new)]
    assert '"cell"' in case
    assert in_duckdb(new, case) == expected
    assert in_sqlite(new, case) == expected


def test_the_sql_says_that_it_is_a_summary_and_how_far_it_agrees_in_each_class():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(4000, 6))).add_prefix("x").rename(columns={"x0": "cell"})
    clf = CoveringClassifier(random_state=0).fit(frame, np.where(frame.sum(axis=1) > 2, "no", "ok"))
    rules, given = clf.rules(), clf.predict(frame)
    by_sql = np.array(in_sqlite(frame, rules.to_sql()))
    assert rules.agreement_by_class == pytest.approx(
        {label: (by_sql[given == label] == label).mean() for label in ("no", "ok")}, abs=0.05
    )
    assert "This is a summary" in rules.to_sql()
    assert f"{rules.agreement_by_class['no']:.0%} for no" in rules.to_sql()
