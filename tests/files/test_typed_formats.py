"""Workbooks, ARFF and Parquet: cells keep their types, in and out."""

import datetime as dt
import io
import pickle
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest

from covering_core import InputError
from covering_core.files.labelled import Roles, read_labelled
from covering_core.files.opening import open_source
from covering_core.files.series import without_objects
from covering_core.files.source import ReadOptions
from covering_core.files.writing import write_frames

PLAIN = [["x", "y"], [0, "p"], [1.5, "q"]]
ARFF = "@relation r\n@attribute a numeric\n@attribute b {X,'Y z',5%}\n@attribute y {p,q}\n@data\n"


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def saved(tmp_path):
    def save(book, edit=lambda xml: xml):
        book.save(stream := io.BytesIO())
        with zipfile.ZipFile(stream) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
            for name in old.namelist():
                content = old.read(name)
                new.writestr(name, edit(content) if name.endswith("sheet1.xml") else content)
        return tmp_path / "b.xlsx"

    return save


@pytest.fixture
def arff(tmp_path):
    def read(text):
        (tmp_path / "a.arff").write_text(text)
        return cells(tmp_path / "a.arff")

    return read


def cells(path, **options):
    with open_source(str(path), ReadOptions(**options)) as source:
        return source.read_all().cells


def labelled(path, **roles):
    with open_source(str(path), ReadOptions()) as source:
        return read_labelled(source, Roles("last", **roles))


def test_a_sheet_keeps_its_types_when_its_margins_are_gone(saved):
    day = dt.datetime(2024, 1, 2, 3, 4)
    rows = [["n", "x", "on", "day"], ["m", "kg"], [1, 0.5, True, day], [2, 2, False, day]]
    frame = cells(saved(book_of([*rows, ["Total", 2.5]])))
    assert frame.dtypes == [pl.Int64, pl.Float64, pl.Boolean, pl.Datetime]
    assert frame.rows() == [(1, 0.5, True, day), (2, 2.0, False, day)]


def test_a_typed_number_ignores_the_decimal_mark_of_text(saved):
    rows = [["rooms", "x", "y"], ["1,2", 1.125, 1], ["3", "2,5", 2], ["3", "NA", 2]]
    fit = labelled(saved(book_of(rows)))
    assert [fit.table.cell(row, 1) for row in range(3)] == [1.125, 2.5, None]
    assert fit.target.classes.tolist() == [1, 2]


def test_a_formula_with_no_value_is_an_error_where_it_is_used(saved):
    rows = [["k", "x", "y"], [1, 2, "p"], [2, "=A3+1", "q"]]
    path = saved(book_of(rows))
    with pytest.raises(InputError, match=r"cell B3 .* never calculated; open the workbook"):
        labelled(path)
    assert labelled(path, ignore=["x"]).table.schema.names == ("k",)
    calculated = saved(book_of(rows), lambda xml: xml.replace(b"<v />", b"<v>3</v>"))
    assert cells(calculated)["x"].to_list() == [2, 3]
    empty_text = saved(book_of(rows), lambda xml: xml.replace(b'r="B3"', b'r="B3" t="str"'))
    assert labelled(empty_text).table.cell(1, 1) is None


def test_an_escaped_carriage_return_is_a_line_end(saved):
    rows = [["x", "y"], [1, "p_x000D_"], [2, "p"], [3, "a_x000D_\nb"]]
    assert labelled(saved(book_of(rows))).target.classes.tolist() == ["a\nb", "p"]


def test_a_hidden_sheet_is_read_only_by_name(saved):
    book = book_of(PLAIN)
    hidden = book.create_sheet("lists")
    hidden.sheet_state = "hidden"
    hidden.append(["choices"])
    assert cells(saved(book)).columns == ["x", "y"]
    assert cells(saved(book), sheet="lists").columns == ["choices"]


def test_the_one_sheet_with_the_wanted_columns_is_chosen(saved):
    book = book_of(PLAIN)
    book.create_sheet("Read me", 0).append(["Counted in May"])
    assert cells(saved(book), expected=("Y",)).columns == ["x", "y"]
    with pytest.raises(InputError, match="the workbook has Read me, Sheet"):
        cells(saved(book))


def test_a_wrong_dimension_drops_nothing(saved):
    path = saved(book_of([[], *PLAIN]), lambda xml: xml.replace(b"A2:B4", b"A1:A1"))
    assert cells(path).rows() == [(0, "p"), (1.5, "q")]


def test_a_sheet_that_is_cut_short_is_refused(saved):
    with pytest.raises(InputError, match="cut short"):
        cells(saved(book_of(PLAIN), lambda xml: xml[: xml.index(b'<row r="3"') + 5]))


@pytest.mark.parametrize(
    "text",
    [
        ARFF + "1,X,p\n0,'Y z',q\n",
        ARFF + '1\tX\tp\n0 , "Y z"\tq',
        ARFF + "1,X,p % first\n% between\n\n0,'Y\\ z',q,{1}\n",
        ARFF + "{0 1}\n{1 'Y z', 2 q}\n",
        ARFF.replace("@attribute a ", "@ATTRIBUTE\ta\t").replace("\n", " % note\n")
        + "1,X,p\n0,'Y z',q\n",
    ],
)
def test_every_spelling_of_arff_reads_alike(arff, text):
    assert arff(text).rows() == [(1, "X", "p"), (0, "Y z", "q")]


def test_arff_gaps_and_percent_signs(arff):
    assert arff(ARFF + "?,5%,p\n1, ,q\n").rows() == [(None, "5%", "p"), (1, None, "q")]


def test_arff_dates_follow_their_format_and_not_their_name(arff):
    frame = arff(
        "@relation r\n@attribute 'birth date' numeric\n@attribute 'start time' date \"dd/MM/yy\"\n"
        "@attribute at date\n@data\n1,01/02/03,2001-04-03T12:12:12\n"
    )
    assert frame.columns == ["birth date", "start time", "at"]
    assert frame.rows() == [(1, dt.datetime(2003, 2, 1), dt.datetime(2001, 4, 3, 12, 12, 12))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,X,p\n1,X,'50% a',z\n", "line 7: there are 4 values for 3"),
        (ARFF + "1,X,p,{5}\n", "line 6: instance weights"),
        (ARFF + "\n1,Z,p\n", "line 7, column 'b': 'Z' is not one of the declared"),
        (ARFF + "one,X,p\n", "line 6, column 'a': 'one' is not a number"),
        (ARFF + "1,'X,p\n", "line 6: a quote is never closed"),
        (ARFF + "{7 1}\n", "line 6: '7' is not an attribute's index"),
        (ARFF.replace("numeric", "relational"), "line 2: the attribute 'a' .* 'relational'"),
        (ARFF.replace("@data", ""), "no line @data"),
    ],
)
def test_a_bad_arff_file_names_the_line(arff, text, message):
    with pytest.raises(InputError, match=message):
        arff(text)


def test_any_kept_column_can_be_written(tmp_path):
    months = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"month": months, "list": [[1], [2]]}).to_parquet(tmp_path / "in.parquet")
    frame = cells(tmp_path / "in.parquet").with_columns(pl.Series("mixed", [1.5, "a"], pl.Object))
    write_frames([frame], tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text()
    assert written == "month,list,mixed\n2024-01-01,[1],1.5\n2024-02-01,[2],a\n"
    write_frames([frame, frame], tmp_path / "out.parquet")
    back = pl.read_parquet(tmp_path / "out.parquet")
    assert back["mixed"].to_list() == ["1.5", "a"] * 2
    assert back.schema["month"] == frame.schema["month"]


def test_files_may_type_a_kept_column_differently(tmp_path):
    write_frames([pl.DataFrame({"k": [1]}), pl.DataFrame({"k": [1.5]})], tmp_path / "o.parquet")
    assert pl.read_parquet(tmp_path / "o.parquet")["k"].to_list() == [1, 1.5]


def test_a_mixed_column_can_be_sent_to_another_process(saved):
    frame = without_objects(cells(saved(book_of([["t", "x"], [1, 1], ["two", 2], ["two", 3]]))))
    assert pickle.loads(pickle.dumps(frame)).rows() == [("1", 1), ("two", 2), ("two", 3)]
