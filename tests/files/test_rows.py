"""Which records are rows: titles, headers, units, totals, and the lines that errors name."""

import csv
import io
import logging
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import InputError
from covering_core.files import lines
from covering_core.files.labelled import Roles, read_labelled
from covering_core.files.opening import open_source
from covering_core.files.paths import files_in
from covering_core.files.predicting import Expected, read_batches
from covering_core.files.source import ReadOptions

FIRMS = "firm,a,b,y\nShell,1,2,p\nBP,3,4,q\n"
DAYS = "day,a,y\n2024-01-05,1,p\n2024-02-06,2,q\n"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "d.csv"

    def write(text):
        path.write_text(text, "utf-8")
        return str(path)

    return write


@pytest.fixture
def notices(caplog):
    with caplog.at_level(logging.INFO, "covering"):
        yield caplog


def rows(data, **options):
    with open_source(data, ReadOptions(**options)) as source:
        return source.names, source.read_all().cells.rows()


def predicted(file, training, text, **options):
    """The first feature of each row that a model of ``training`` is given."""
    with open_source(file(training), ReadOptions(expected=("y",))) as source:
        fit = read_labelled(source, Roles("last"))
    expected = Expected(
        schema=fit.table.schema,
        classes=fit.target.classes,
        target=fit.target.name,
        file_columns=fit.file_columns,
    )
    batches = read_batches(expected, file(text), ReadOptions(**options), (), ())
    return [table.cell(row, 0) for table, *_ in batches for row in range(len(table))]


@pytest.mark.parametrize(
    ("training", "text", "options", "firsts"),
    [
        (FIRMS, "Shell,1,2\nBP,3,4\nTotal,900,.3\n", {}, ["Shell", "BP", "Total"]),
        (FIRMS, "firm,a,b\nShell,1,2\nBP,3,4\nTotal,4,6\n", {}, ["Shell", "BP", "Total"]),
        (FIRMS, "Esso,,\nShell,1,2\nBP,3,4\n", {}, ["Esso", "Shell", "BP"]),
        (FIRMS, "Esso,1,2\n" + "BP,3,4\n" * 5, {}, ["Esso", *["BP"] * 5]),
        (FIRMS, "BP,?,?\nShell,1,2\n", {}, ["BP", "Shell"]),
        (FIRMS, "BP,1,\nShell,1,\n", {}, ["BP", "Shell"]),
        (FIRMS, 'firm,a,b\nBP,1,2\n,,\n""\nNA,,\n', {}, ["BP", None]),
        (
            "a,t,b,c,y\n1,mean,2,3,p\n",
            ",mean,,\n1,x,2,3\n4,x,5,6\n",
            {"header": False},
            [None, 1, 4],
        ),
        ("a,t,b,c,y\n1,mean,2,3,p\n", ",mean,,\n1,x,2,3\n4,x,5,6\n", {}, [None, 1, 4]),
        ("0,1,y\n0,1,p\n2,3,q\n", "0,1\n0,1\n2,3\n", {}, [0, 2]),
        ("size,y\nsize,p\nbig,q\n", "size\nsize\nbig\n", {}, ["size", "big"]),
        (FIRMS, "firm,a,b\nBP,1,2\nfirm,a,b\nBP,1,2\n", {}, ["BP", "BP"]),
        (FIRMS, "firm,a,b\n,kg,m\nBP,1,2\n", {}, ["BP"]),
        (DAYS, "day,a\n2024-01-05,1\n2024-01-06,2\nTotal,3\n", {}, ["2024-01-05", "2024-01-06"]),
    ],
)
def test_predict_keeps_every_row_that_fits_the_schema(file, training, text, options, firsts):
    assert predicted(file, training, text, **options) == firsts


def test_a_total_that_is_neither_the_sums_nor_readable_is_an_error(file):
    with pytest.raises(InputError, match="line 4, column 'day': 'Total'"):
        predicted(file, DAYS, "day,a\n2024-01-05,1\n2024-01-06,2\nTotal,9\n")


def test_unknown_words_under_a_model_of_words_need_the_option(file):
    training, text = "u,v,p\nu,v,q\n", "new,other\nu,v\n"
    with pytest.raises(InputError, match=r"line 1 \('new', ...\) could be a header or data"):
        predicted(file, training, text)
    assert predicted(file, training, text, header=False) == ["new", "u"]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(("total", "count"), [("60.030,0", 60), ("61.000,0", 61)])
def test_a_total_is_the_sum_of_every_chunk(file, monkeypatch, notices, piped, total, count):
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 100)
    text = "firm;a;y\n" + "BP;1.000,5;p\n" * 60 + f"Total:;{total};q\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert len(rows("-" if piped else file(text))[1]) == count
    assert "line 62: it starts with 'Total:'" in notices.text


def test_a_row_that_happens_to_be_the_sums_is_data(file):
    assert len(rows(file("x,y\n1,a\n2,b\n3,a\n"))[1]) == 3


def test_each_notice_names_the_value(file, notices):
    text = "Fuel report,,\nfirm,a,b\n,kg,m\nBP,1,2\nfirm,a,b\nShell,3,4\nSum,4,6\n"
    assert rows(file(text))[1] == [("BP", "1", "2"), ("Shell", "3", "4")]
    assert notices.messages == [
        "Skipped line 1, a title: 'Fuel report'.",
        "Skipped line 3, a row of units: 'kg', 'm'.",
        "Skipped repeats of the header ('firm', 'a', 'b'), such as line 5.",
        "Skipped line 7: it starts with 'Sum', and its numbers are the sums.",
    ]


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("day,y\n2024-01-05,y\n2024-02-06,n\n", ("day", "y"), 2),
        ("2024-01-05,u\n2024-02-06,n\n", ("column1", "column2"), 2),
        ("at\n2024-01-05 10:00\n2024-02-06 11:00\n", ("at",), 2),
        ("city\nNew York\nSan Jose\n", ("city",), 2),
        ("x,note,y\n" + '1,"Dear Sir\nthank you\nkind regards",a\n' * 60, ("x", "note", "y"), 60),
        ('"x\n(mm)",y\n1,a\n2,b\n', ("x\n(mm)", "y"), 2),
        ("x^2,y\n1,a\n2,b\n", ("x^2", "y"), 2),
        ("1,5;2,5;a\n3,5;4,5;b\n", ("column1", "column2", "column3"), 2),
        ("7.500;4,5\n", ("column1", "column2"), 1),
        ('t y\n"New York" 1\n  Rome   2 \n', ("t", "y"), 2),
    ],
)
def test_the_header_and_the_separator_are_found(file, text, names, count):
    found, body = rows(file(text))
    assert (found, len(body)) == (names, count)


cell = st.sampled_from(["1", "a b", "", 'q"q', "x,y", "two\nlines", "é"])


@given(st.lists(st.tuples(cell, cell, st.booleans()), max_size=25), st.integers(16, 200))
def test_rows_and_their_lines_do_not_depend_on_the_chunks(file, records, size):
    text, wanted = io.StringIO(), []
    text.write("k,s,t\n0,a,b\n")
    for first, second, blank_line in records:
        wanted.append((text.getvalue().count("\n") + 1, ("1", first, second)))
        csv.writer(text, lineterminator="\n" * (1 + blank_line)).writerow(wanted[-1][1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_CHUNK_CHARACTERS", size)
        with open_source(file(text.getvalue()), ReadOptions(delimiter=",", header=True)) as source:
            cells, places = source.read_all()
        assert list(zip(places.tolist(), cells.rows(), strict=True))[1:] == wanted
        line = text.getvalue().count("\n") + 1
        with pytest.raises(InputError, match=f"line {line} has 2 cells"):
            rows(file(text.getvalue() + '1,"x,y"\n' + "1,a,b\n" * 30), delimiter=",", header=True)


@pytest.mark.parametrize("name", ["part.{}.parquet", "part.{}", "{}.part", "day={}/a.csv"])
def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, name):
    paths = [tmp_path / name.format(number) for number in range(12)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert files_in(str(tmp_path)) == list(map(str, paths))
