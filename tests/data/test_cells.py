"""Amounts, times and dates as exports write them, and every container that has names."""

import collections
import datetime as dt
import io
import json
import warnings

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, DataWarning, InputError, load
from covering_core.data.frames import from_frame, read_by_schema
from covering_core.data.inference import Hints, type_table
from covering_core.data.reading import Conventions

both_frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


def typed(values, frame=pd.DataFrame, **conventions):
    hints = Hints(keep_identifiers=True, conventions=Conventions(**conventions))
    return type_table(from_frame(frame({"c": list(values)})), hints)


def cells(table):
    return [table.cell(row, 0) for row in range(len(table))]


def again(values, trained, frame=pd.DataFrame):
    raw = from_frame(frame({"c": values}))
    return cells(read_by_schema(raw, trained.table.schema, Conventions()))


@both_frames
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            ["$6,369.62", " $5 ", "-$3.10", "$-2", "($1,000.00)", "$ (4)", "$ -", "0"],
            [6369.62, 5, -3.1, -2, -1000, -4, 0, 0],
        ),
        (["63.70%", "5 %", "-0.5%", "0", "n/a"], [0.637, 0.05, -0.005, 0, None]),
        (["(2,302.13)", "7.5", "3-", "\u22124", "+2", "1e3"], [-2302.13, 7.5, -3, -4, 2, 1000]),
        (["1.234,50 \u20ac", "-3,5 \u20ac", "5,- \u20ac", "\u20ac 7"], [1234.5, -3.5, 5, 7]),
        (["USD 12.50", "USD12", "7 USD", "usd -3"], [12.5, 12, 7, -3]),
        (["R$ 1.200,50", "R$ 3,00"], [1200.5, 3]),
        (["Rs. 1,23,456.50", "Rs.500"], [123456.5, 500]),
        (["CHF 1'200.50", "CHF 3", "CHF 12.\u2013", "4.-"], [1200.5, 3, 12, 4]),
        (["12.5 kg", "7kg", "-1 kg"], [12.5, 7, -1]),
        (["-3.5\u00b0C", "20\u00b0C"], [-3.5, 20]),
        (["45 m2", "60 m2"], [45, 60]),
        (["900 sq ft", "1,200.5 sq ft"], [900, 1200.5]),
        (["88 km/h", "90 km/h"], [88, 90]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["1st", "2nd", "23rd"], [1, 2, 23]),
        (
            ["20:24", "8:05:53", "12:10 AM", "1:00 p.m.", "7\u202fPM", None],
            ["20:24:00", "08:05:53", "00:10:00", "13:00:00", "19:00:00", None],
        ),
        ([dt.time(20, 24), None, dt.time(0)], ["20:24:00", None, "00:00:00"]),
        (["26:15:00", "0:30:00", "-0:01:00"], [94500, 1800, -60]),
        (["0 days 01:00:00", "-1 days +23:00:00", "2 days, 0:00:01.5"], [3600, -3600, 172801.5]),
        (["PT1H2M", "P1DT3S", "-PT5S"], [3720, 86403, -5]),
        (["45m", "5m", "2h", "1h 30m"], [45, 5, 120, 90]),
    ],
    ids=str,
)
def test_marks_that_cells_share_are_read(frame, values, expected):
    found = typed(values, frame)
    assert cells(found.table) == again(values, found, frame) == expected
    assert [again([each], found, frame)[0] for each in values] == expected
    assert not found.notices


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1),
    st.sampled_from(["${}", "{} kg", "{}%", "EUR {}", "{}"]),
    st.sampled_from([",.", ".,", " ,"]),
)
def test_polars_and_pandas_read_amounts_as_they_were_written(cents, form, marks):
    texts = [form.format(f"{n / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents]
    expected = [float(f"{n}e-{4 if '%' in form else 2}") for n in cents]
    assert cells(typed(texts).table) == cells(typed(texts, pl.DataFrame).table) == expected


@both_frames
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            [f"{n} kg" for n in range(30)] + ["7 lb"],
            "row 31.*'7 lb' is in 'lb', but the column is in 'kg'",
        ),
        (["$\u20ac"[n % 2] + str(n) for n in range(30)], "is in '\u20ac', but the column is in"),
        ([f"{n}.5{'KM'[n % 2]}" for n in range(30)], "but the column is in"),
        ([*map(str, range(30)), "12%"], "'12%' is in '%', but the column has no unit"),
        ([f"{n}%" for n in range(30)] + ["12"], "'12' has no unit"),
        ([f"{n}.5K" for n in range(30)] + ["900"], "'900' has no unit, but the column is in 'K'"),
        ([f"{n} mW" for n in range(30)] + ["1 MW"], "is in 'MW'"),
        (["$3,700", "$4,100"], "decimal or thousands"),
        ([f"24/{n % 12 + 1:02}/{n + 1:02}" for n in range(28)], "could be two dates.*ymd"),
        (["2024-01-01 10:00Z"] * 2 + ["2024-01-01 10:00"], "row 3.*has no time zone"),
    ],
)
def test_cells_that_disagree_are_named(frame, values, message):
    with pytest.raises(InputError, match=message):
        typed(values, frame)


@pytest.mark.parametrize(
    "form",
    [
        "A{}",
        "s{}",
        "Store {}",
        "ID-{}",
        "#{}",
        "{0}-{0}9",
        "1.{}.3",
        "{} Road{} X",
        "{}-door",
        "CAD-{}",
        "{} Main St",
        "192.168.100.1{:02}",
    ],
)
def test_codes_are_no_amounts(form):
    found = typed([form.format(n, "abcdefghijklmnopqrstuvwxyz"[n % 26]) for n in range(40)] * 2)
    assert (found.table.schema.columns[0].kind, found.notices) == ("category", [])


@pytest.mark.parametrize(
    ("values", "why"),
    [
        (["1", "2", "3+", "3+"], "values such as '3+' among its numbers"),
        ([f"{n}{'ABC'[n % 3]}" for n in range(40)], "among its numbers"),
        ([f"{n + 1}. M\u00e4rz 2024" for n in range(30)], "looks like dates"),
        ([f"{n + 1}-Jan" for n in range(30)], "looks like dates"),
        ([f"approx. {n}.5" for n in range(30)], "looks like numbers"),
        ([2**61 + n % 6 for n in range(30)], "too many digits"),
        ([str(2**65 + n % 6) for n in range(30)], "too many digits"),
    ],
)
def test_what_looks_like_numbers_or_dates_is_never_silently_categories(values, why):
    table, (notice,) = typed(values)
    assert len(table.schema.columns[0].categories) == len(set(values))
    assert why in str(notice)


def test_large_numbers_that_floats_tell_apart_stay_numbers():
    assert typed([2**61 + n * 10**9 for n in range(30)]).table.schema.all_numbers


def test_a_later_table_may_drop_the_unit_or_add_a_currency_but_not_change_it():
    dollars, plain, days = typed(["$5", "$7"]), typed([5, 7]), typed(["3 days", "1 day"])
    assert again([6.0], dollars) == again(["6"], dollars) == again(["$6"], plain) == [6]
    assert again([0.5], typed(["40%"])) == [0.5]
    assert again(pd.to_timedelta(["36h"]), days) == again(["36:00"], days) == [1.5]
    for values, trained in (
        (["\u20ac6"], dollars),
        (["6%"], plain),
        (["6"], typed(["5%"])),
        (["$6", "\u20ac6"], plain),
    ):
        with pytest.raises(InputError, match="but the column"):
            again(values, trained)


DAYS = [
    "%d%b%Y",
    "%d-%b-%y",
    "%d %B %Y",
    "%b. %d, %Y",
    "%A, %B %d %Y",
    "%Y-%b-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%m-%d-%y",
    "%d. %m. %Y",
    "%Y年%m月%d日",
    "%Y_%m_%d",
    "%G-W%V-%u",
    "%d%b%y",
]
MONTHS = [
    "%b-%Y",
    "%B %Y",
    "%m/%Y",
    "%Y/%m",
    "%Y-%m",
    "%b%Y",
    "%b-%y",
    "%Y %b",
    "%YM%m",
    "%m-%Y",
    "%b '%y",
]
STAMPS = [
    "%d%b%Y:%H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S UTC %Y",
    "%d/%b/%Y:%H:%M:%S +0000",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%m/%d/%Y %I:%M:%S %p",
    "%B %d, %Y at %I:%M:%S%p",
    "%H:%M:%S %d/%m/%Y",
    "%Y-%m-%d %H:%M:%S EST",
    "%Y/%m/%dT%H:%M:%S",
    "%Y%m%dT%H%M%SZ",
    "%d.%m.%Y %H.%M.%S",
    "%d-%b-%y %I.%M.%S.000000 %p",
    "%m/%d/%Y, %I:%M:%S\u202f%p",
    "%Y-%m-%dT%H:%M:%S+00:00[Europe/London]",
    "%Y-%m-%d %H:%M:%S GMT+0",
    "%a %b %d %Y %H:%M:%S GMT+0000 (UTC)",
]


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [(s, unit) for each, unit in ((DAYS, "D"), (MONTHS, "M"), (STAMPS, "s")) for s in each],
)
def test_a_column_of_dates_is_read_in_its_one_format(spelling, unit):
    instants = np.random.default_rng(0).integers(10**9, 17 * 10**8, 200).astype("M8[s]")
    texts = [each.strftime(spelling) for each in instants.tolist()]
    found, expected = typed(texts), instants.astype(f"M8[{unit}]").astype("M8[s]").astype(float)
    assert found.table.values[:, 0].tolist() == expected.tolist()
    assert [again([text], found)[0] for text in texts[:20]] == cells(found.table)[:20]


def test_quarters_are_their_first_days():
    assert cells(typed(["2024Q1", "Q2 2024", "2024-Q3"]).table) == [
        f"2024-0{n}-01" for n in (1, 4, 7)
    ]


@pytest.mark.parametrize(
    ("start", "end"), [(-87, -28), (-99, 0), (-97, -67), (-3, -3), (-30, 2), (1, 6)], ids=str
)
def test_two_digit_years_lie_together_and_near_the_present(start, end):
    years = range(dt.date.today().year + start, dt.date.today().year + end + 1)
    found = typed([f"05-Mar-{year % 100:02}" for year in years])
    assert cells(found.table) == [f"{year}-03-05" for year in years]
    assert bool(found.notices) == (years[0] < 1969)


def test_a_later_two_digit_year_is_near_those_of_training():
    assert again(["05-Mar-52"], typed(["1940-01-01", "1970-01-01", "1999-01-01"])) == ["1952-03-05"]


def test_the_year_can_be_said_to_come_first():
    found = typed(["24/01/31", "24/02/01"], date_order="ymd")
    assert again(["25/01/02"], found) == ["2025-01-02"]
    assert cells(typed(["99/01/31", "98/02/01"]).table) == ["1999-01-31", "1998-02-01"]
    with pytest.raises(InputError, match="row 1"):
        typed([f"{day}/02/24" for day in range(31, 10, -1)])


def test_a_zone_on_one_side_only_is_an_error():
    local = pd.Series(pd.date_range("2024-01-01 09:00", periods=5))
    aware = local.dt.tz_localize("America/New_York")
    for trained, later in (local, aware), (aware, local):
        for form in later, later.astype(str), later.astype(object), pl.from_pandas(later):
            with pytest.raises(InputError, match="time zone, unlike those of training"):
                again(
                    form,
                    typed(trained),
                    pl.DataFrame if isinstance(form, pl.Series) else pd.DataFrame,
                )
    assert again(aware.astype(str), typed(aware)) == cells(typed(aware).table)


def test_a_model_reads_its_own_durations_and_times_again(covering, tmp_path):
    seconds = np.random.default_rng(0).integers(0, 86_400, 300)
    times = [(dt.datetime.min + dt.timedelta(0, int(each))).time() for each in seconds]
    X = pd.DataFrame({"wait": pd.to_timedelta(seconds * 3 % 90_001, "s"), "at": times})
    clf = CoveringClassifier(random_state=0).fit(X, seconds > 72_000)
    for rows in X.to_numpy(), pd.read_csv(io.StringIO(X.to_csv())), pl.from_pandas(X):
        assert (clf.predict_proba(rows) == clf.predict_proba(X)).all()
    assert any(
        "at > 19:" in text or "at > 20:" in text for rule in clf.rules() for text in rule.conditions
    )
    clf.save(tmp_path / "m")
    X.to_parquet(tmp_path / "t.parquet")
    X.to_csv(tmp_path / "t.csv", index=False)
    book = openpyxl.Workbook()
    for row in [list(X), *zip(map(pd.Timedelta.to_pytimedelta, X.wait), times, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert (
        len({covering("predict", "m", f"t.{kind}").stdout for kind in ("parquet", "csv", "xlsx")})
        == 1
    )


def test_every_container_with_names_is_matched_by_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 200), "plan": rng.choice(["a", "b", None], 200)})
    clf, new = (
        CoveringClassifier(random_state=0).fit(X.to_dict("records"), X.age > 50),
        X[:6][["plan", "age"]],
    )
    row = collections.namedtuple("Row", ["plan", "age"])
    for given_rows in (
        *map(new.to_dict, ("records", "list", "series", "dict")),
        new.to_records(index=False),
        [row(*each) for each in new.to_numpy()],
        [{k: v for k, v in each.items() if not pd.isna(v)} for each in new.to_dict("records")],
        pa.Table.from_pandas(new).to_batches()[0],
    ):
        assert (clf.predict_proba(given_rows) == clf.predict_proba(new)).all()
    assert clf.predict({"plan": "a", "age": 70}).tolist() == [True]
    with pytest.raises(InputError, match="from 1 to 2 cells"):
        clf.predict({"plan": ["a"], "age": [1, 2]})


def test_arrows_own_types():
    days = pd.array([None, dt.date(2024, 1, 2)], "date32[pyarrow]")
    assert cells(type_table(from_frame(pd.DataFrame({"d": days})), Hints()).table) == [
        None,
        "2024-01-02",
    ]
    for trained in typed(["a", "b"]), typed([1.5]), typed(["2024-01-01"]):
        assert again([None] * 9, trained, pl.DataFrame) == [None] * 9


def test_parquet_is_read_as_its_frame(covering, tmp_path):
    at = pd.date_range("2024-01-01T10:00+05:30", periods=60)
    X = pd.DataFrame({"at": at, "zip": pd.Categorical([3, 5, 9] * 20), "none": None})
    X.assign(y=X.zip == 5).to_parquet(tmp_path / "t.parquet")
    covering("fit", "t.parquet", "--target", "y", "--cover", "rhc", "-o", "m")
    info = json.loads(covering("info", "m", "--json").stdout)
    assert [info[key] for key in ("date_features", "text_features", "left_out")] == [
        ["at"],
        ["zip"],
        ["none"],
    ]
    assert "2024-01-01 04:30" in covering("predict", "m", "t.parquet", "--keep", "at").stdout
    with pytest.warns(DataWarning):
        clf = CoveringClassifier("rhc").fit(pa.Table.from_pandas(X), X.zip == 5)
    assert [each.kind for each in clf.describe().features] == ["date", "category"]


def test_text_is_as_typed(covering, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,\u226565\n2,18-39\n" * 100, "utf-8")
    assert (
        "\u226565" in covering("fit", "t.csv", "--target", "y", "--cover", "hsc", "-o", "m").stderr
    )
    pd.DataFrame({"x": [1, 2], "y": ["a_x1234_b", "c"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert (
        "a_x1234_b"
        in covering("fit", "t.xlsx", "--target", "y", "--cover", "hsc", "-o", "m").stderr
    )


def test_load_keeps_how_the_table_was_read(tmp_path):
    X = pd.DataFrame({"x": np.arange(30.0), "zip": [10115, 20095, 80331] * 10})
    chosen = {"categorical": ["zip"], "decimal": ",", "keep_identifiers": True}
    with warnings.catch_warnings(action="error"):
        CoveringClassifier("hsc", **chosen).fit(X, X.x > 9).set_params(date_order="dmy").save(
            tmp_path / "m"
        )
    assert (chosen | {"date_order": "dmy"}).items() <= load(tmp_path / "m").get_params().items()
