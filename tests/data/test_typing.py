"""The one typing step: what it decides, and that every source gets the same decisions."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from typer.testing import CliRunner

from covering_core import CoveringClassifier, DataWarning, InputError, OptionError, load
from covering_core.cli import app
from covering_core.data.dates import Stamps, date_text, seconds_in
from covering_core.data.frames import from_frame, read_by_schema
from covering_core.data.inference import Hints, type_table
from covering_core.data.reading import Conventions

FRAMES = [pd.DataFrame, pl.DataFrame]


def cells(table):
    return [table.cell(row, 0) for row in range(len(table))]


def typed(frame, **hints):
    return type_table(from_frame(frame), Hints(**hints)).table


def read(frame, trained, **conventions):
    return cells(read_by_schema(from_frame(frame), trained.schema, Conventions(**conventions)))


def mixed_table(rng, n_rows):
    def gaps(values):
        return pd.Series(values).mask(rng.random(n_rows) < rng.choice([0, 0.15]))

    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 1200, n_rows), "D")
    return pd.DataFrame(
        {
            "tag": [f"T{number}" for number in rng.permutation(n_rows)],
            "size": gaps(rng.normal(50, 20, n_rows).round(3)),
            "count": gaps(rng.integers(0, 5, n_rows)),
            "flag": rng.random(n_rows) < 0.4,
            "sex": gaps(rng.choice(["Male", "male", "female", "?", "10"], n_rows)),
            "town": gaps([f"town {number}" for number in rng.integers(0, 12, n_rows)]),
            "day": gaps(days),
            "stamp": days + pd.to_timedelta(rng.integers(0, 86_400, n_rows), "s"),
        }
    )


@pytest.mark.filterwarnings("ignore::covering_core.DataWarning")
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["rhc", "sphere-forest:trees=8"]))
def test_every_source_gives_the_same_decisions(tmp_path_factory, seed, cover):
    folder, rng = tmp_path_factory.mktemp("sources"), np.random.default_rng(seed)
    train, new = mixed_table(rng, 90), mixed_table(rng, 30)
    labels = rng.choice([[True, False], [3, 20], ["p", "q"]][seed % 3], 12)
    train["y"] = labels[train["town"].str[5:].fillna("0").astype(int)]
    model = folder / "model"

    def command(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return done.stdout

    def files(frame, name):
        frame.to_csv(folder / f"{name}.csv", index=False)
        frame.to_parquet(folder / f"{name}.parquet")
        frame.to_excel(folder / f"{name}.xlsx", index=False)
        return sorted(folder.glob(f"{name}.*"))

    def frames(frame):
        as_text = pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str)
        return frame, pl.from_pandas(frame), pa.Table.from_pandas(frame), as_text

    def by_library(rows):
        found = load(model).decide(rows)
        return [*zip(found.prediction.tolist(), found.status, found.novelty, strict=True)]

    def by_cli(file):
        command("predict", model, file, "-o", folder / "out.parquet")
        return pl.read_parquet(folder / "out.parquet").drop("confidence").rows()

    answers = []
    for frame in frames(train.drop(columns="y")):
        CoveringClassifier(cover, random_state=0).fit(frame, train["y"]).save(model)
        answers.append(by_library(new))
    for file in files(train, "train"):
        command("fit", file, "--target", "y", "--cover", cover, "-o", model)
        answers.append(by_library(new))
    answers += [*map(by_library, frames(new)), *map(by_cli, files(new, "new"))]
    assert answers == answers[:1] * len(answers)
    assert {type(answer[0][0]) for answer in answers} == {type(labels.tolist()[0])}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", " 2 ", "NA", "-"], [1.5, 2, None, None]),
        (["1,5", "1.234,5", "2.000"], [1.5, 1234.5, 2000]),
        (["TRUE", "false", None], [1, 0, None]),
        (["1", "2", "1", "3+", "3+"], ["1", "2", "1", "3+", "3+"]),
        (["Male", "Male", "male ", "?", "None"], ["Male", "Male", "Male", None, "None"]),
        (["25/12/2024", "01/02/2024", ""], ["2024-12-25", "2024-02-01", None]),
        (["12/25/24", "1/2/24 3:04 PM"], ["2024-12-25", "2024-01-02 15:04:00"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        ([dt.date(2024, 2, 29), None], ["2024-02-29", None]),
    ],
    ids=str,
)
def test_a_column_is_read_as_what_it_holds(frame, values, expected):
    table = typed(frame({"c": values}))
    assert cells(table) == read(frame({"c": values}), table) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-05T14:30:00",
        "2024-03-05 14:30:00.000000000",
        "2024-03-05T15:30:00+01:00",
        "2024-03-05 09:00-0530",
        "2024/3/5 14:30",
        "5 Mar 2024 2:30 pm",
        "05-MAR-24 14:30",
        "Tue, March 5th, 2024 14:30:00 UTC",
    ],
)
def test_spellings_of_one_instant(text):
    assert date_text(*seconds_in(text)) == "2024-03-05 14:30:00"


SPELLINGS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M", "%d %b %Y, %I:%M:%S %p"]


@given(st.lists(st.tuples(st.datetimes(dt.datetime(1000, 1, 1)), st.sampled_from(SPELLINGS))))
def test_a_column_of_timestamps_is_read_as_strptime_reads_each(pairs):
    texts = [instant.strftime(spelling) for instant, spelling in pairs]
    read = [dt.datetime.strptime(text, pair[1]) for text, pair in zip(texts, pairs, strict=True)]
    expected = [(each - dt.datetime(1970, 1, 1)).total_seconds() for each in read]
    for bad in [], ["2024-02-30", "2024-01-01 24:00", "1/1/2024 9:60", None]:
        stamps = Stamps.of(texts + bad)
        found = stamps.seconds(stamps.read("dmy"), 1969)
        np.testing.assert_allclose(found, expected + [np.nan] * len(bad), rtol=1e-15)


def test_typed_dates_are_alike_in_any_unit_zone_or_period(tmp_path):
    days = pd.Series(pd.to_datetime(["2024-01-01", None, "2024-07-01"]))
    forms = [days.astype("M8[ns]"), days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")]
    forms += [days.dt.to_period(unit) for unit in "DWMQ"] + [days.dt.date]
    for form in forms:
        form.to_frame("d").to_parquet(tmp_path / "d.parquet")
        for frame in form.to_frame("d"), pl.read_parquet(tmp_path / "d.parquet"):
            assert cells(typed(frame)) == ["2024-01-01", None, "2024-07-01"]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 1, column 'c': '01/02/2024' could be two.*date_order"),
        (["25/12/2024", "12/25/2024"], "row 2.*another order"),
        (["2024-01-02", "2024-01-03", "2024-02-30"], "row 3.*'2024-02-30' is not a date"),
        (["3,700", "4,100"], "'3,700' could be a decimal or thousands.*decimal"),
        (["0", "1", "0", "oops"], "row 4.*'oops' is not a finite number.*categorical"),
    ],
)
def test_a_doubtful_cell_is_named_with_its_cure(frame, values, message):
    with pytest.raises(InputError, match=message):
        typed(frame({"c": values}))


@pytest.mark.parametrize("frame", FRAMES)
def test_a_cell_has_one_reading_whatever_its_company(frame):
    def column(*values):
        return frame({"c": list(values)})

    commas, points = typed(column("7.500", "4,5")), typed(column("7.5", "4.5"))
    assert read(column("7.500"), commas) == read(column("7.500", "4,5"), commas)[:1] == [7500]
    assert read(column("7.500"), points) == [7.5]
    assert read(column("1,125", "4,5"), points) == [1.125, 4.5]
    assert read(column("7.500", "4,5"), points, decimal=",") == [7500, 4.5]
    for new, trained in (
        (("7.500", "4,5"), points),
        (("7.500", "4.5"), commas),
        (("1,125",), points),
    ):
        with pytest.raises(InputError, match="decimal or thousands"):
            read(column(*new), trained)

    british = typed(column("25/12/2024"))
    assert read(column("01/02/2024", "2024-03-04"), british) == ["2024-02-01", "2024-03-04"]
    with pytest.raises(InputError, match="could be two dates"):
        read(column("01/02/2024", "12/25/2024"), british)
    assert read(column("01/02/2024"), british, date_order="mdy") == ["2024-01-02"]


def test_categories_are_matched_across_types():
    trained = typed(pd.DataFrame({"c": [1, 11, 2**53 + 1]}), categorical=["c"])
    assert trained.schema.columns[0].categories == ("1", "11", str(2**53 + 1))
    for new in [1.0, None, 11.0], ["1.0", "NA", "+11"], pd.Categorical([1, None, 11]):
        assert read(pd.DataFrame({"c": new}), trained) == ["1", None, "11"]
    assert read(pa.table({"c": [2**53 + 1, None, 2**53]}), trained) == [
        str(2**53 + 1),
        None,
        str(2**53),
    ]


def test_the_library_leaves_out_what_the_cli_does_and_says_why():
    rng = np.random.default_rng(0)
    x, words = (
        rng.normal(size=200),
        ["the", "parcel", "came", "late", "but", "was", "whole", "and", "dry"],
    )
    frame = pd.DataFrame(
        {
            "Unnamed: 0": rng.permutation(1000)[:200],
            "line": np.arange(200),
            "code": [f"C{max(at, 1)}" for at in range(200)],
            "note": [" ".join(rng.choice(words, 7)) if at % 3 else "fine" for at in range(200)],
            "void": "NA",
            "x": x,
        }
    )
    with pytest.warns(DataWarning) as caught:
        clf = CoveringClassifier("hsc").fit(frame, x > 0)
    reasons = [
        "its name",
        "(0, 1, 2, ...)",
        "hardly repeats (such as 'C",
        "only 'NA'",
        "say nothing",
    ]
    for warning, name, reason in zip(caught, frame.columns[[0, 1, 2, 4, 3]], reasons, strict=True):
        assert f"Left out column {name!r}" in str(warning.message)
        assert reason in str(warning.message)
    assert clf.feature_names_in_.tolist() == list(frame)
    assert clf.feature_importances_.tolist() == [0, 0, 0, 0, 0, 1]
    for rows in frame, frame[["x"]], frame.to_numpy():
        assert clf.score(rows, x > 0) == 1
    kept = CoveringClassifier("hsc", keep_identifiers=True).fit(frame.drop(columns="void"), x > 0)
    assert len(kept.model_.encoder.names) == 4


def test_an_unnamed_index_is_left_out_of_a_file(covering):
    frame = pd.DataFrame({"x": np.arange(300) % 7, "y": np.repeat(["a", "b"], 150)})
    sample = frame.sample(100, random_state=0).to_csv()
    done = covering("fit", "-", "--target", "y", "--cover", "hsc", "-o", "m", stdin=sample)
    assert "Left out column 'column1': it has no name and never repeats" in done.stderr


def test_a_class_spelled_like_a_gap_is_named_with_the_cure(covering):
    data = "x,y\n0,NA\n1,EU\n2,NA\n3,US\n"
    fit = "fit", "-", "--target", "y", "--cover", "hsc", "-o", "m"
    said = covering(*fit, stdin=data).stderr
    assert "'NA' is read as missing; if it is a class, name the target in --categorical" in said
    assert "3 classes" in covering(*fit, "--categorical", "y", stdin=data).stderr


@pytest.mark.parametrize("names", [("v", 2020), (2019, 2020), (0, 1)])
def test_frames_are_matched_by_names_of_any_type(names):
    X = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=names)
    y = X[names[0]] > 0.5
    assert CoveringClassifier("hsc").fit(X, y).score(X[list(names[::-1])], y) == 1


def test_categorical_names_columns_by_name_or_position():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4], "c": [5, 6]})
    clf = CoveringClassifier("hsc", categorical=["A", 2]).fit(frame, [0, 1])
    assert [c.kind for c in clf.model_.encoder.schema.columns] == ["category", "number", "category"]
    with pytest.raises(OptionError, match="names 'z', but the columns are 'a'"):
        clf.set_params(categorical=["z"]).fit(frame, [0, 1])


def test_sparse_rows_are_answered_like_dense_ones(blobs):
    X, y, new = blobs
    dense = CoveringClassifier("rhc").fit(X.clip(0), y).predict_proba(new.clip(0))
    clf = CoveringClassifier("rhc").fit(sparse.csc_matrix(X.clip(0)), y)
    assert clf.predict_proba(sparse.coo_array(new.clip(0))).tolist() == dense.tolist()


def test_score_matches_labels_of_another_type_or_says_why_not():
    clf = CoveringClassifier("hsc").fit([[0], [1]], ["1", "2"])
    assert (clf.score([[0], [1]], [1, 2]), clf.score([[0], [1]], [1.0, 3.0])) == (1, 0.5)
    with pytest.raises(InputError, match="labels such as 7, but the classes are '1', '2'"):
        clf.score([[0], [1]], [7, 8])


def test_a_signed_label_is_the_same_class(covering):
    options = "--format", "libsvm"
    covering("fit", "-", *options, "--cover", "hsc", "-o", "m", stdin="+1 1:1\n-1 1:0\n")
    done = covering("evaluate", "-", *options, "--model", "m", "--json", stdin="1 1:1\n-1 1:0\n")
    assert '"accuracy": 1.0' in done.stdout
