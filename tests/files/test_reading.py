"""Files as people save and type them."""

import csv
import gzip
import io
import logging

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, CoveringError, InputError
from covering_core.files import lines
from covering_core.files.labelled import Roles, read_labelled
from covering_core.files.opening import open_source
from covering_core.files.source import ReadOptions
from covering_core.support import limits

HEADER = ["site", "length", "mass", "kind"]
ROWS = [
    [["Kéa", "Dream"][at % 2], f"{30 + at * 0.5}", f"{3000 + at * 25}", "ab"[at % 3 == 0]]
    for at in range(12)
]
LINES = [",".join(row) for row in [HEADER, *ROWS]]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class=z")

    def read(content, target="kind", name="a[1].csv", roles=None, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        expected = (target,) if target and target != "last" else ()
        with open_source(str(folder / name), ReadOptions(**options, expected=expected)) as source:
            return read_labelled(source, Roles(target, **(roles or {})))

    return read


def cells(labelled):
    table, target = labelled.table, labelled.target
    labels = target.classes[target.codes].tolist()
    return [
        [*(table.cell(row, at) for at in range(table.values.shape[1])), label]
        for row, label in enumerate(labels)
    ]


EXPECTED = [[site, float(length), float(mass), kind] for site, length, mass, kind in ROWS]


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet(frame):
    frame.write_parquet(stream := io.BytesIO())
    return stream.getvalue()


FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of blanks": CLEAN.replace(",", "  \t "),
    "runs of tabs": CLEAN.replace(",", "\t").replace("\tb", "\t\tb"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
    "title": "Report,,,\n,,,\n" + CLEAN,
    "loose title": "sep=,\nCounted in May, by boat\n\n" + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("b\n", "b\n,,,\n   \n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("kind", "kind,"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "mixed line ends": CLEAN.replace("a\n", "a\r\n").replace("b\n", "b\r"),
    "thousands": CLEAN.replace(",3000,", ',"3,000",'),
    "letter case": CLEAN.replace("Dream", "DREAM", 1),
    "header twice": "\n".join([*LINES[:5], LINES[0], *LINES[5:]]),
    "totals": CLEAN + "Total,393,37650,\n",
    "full stop": CLEAN.replace("Dream", "Dream.", 1),
    "units": CLEAN.replace("kind\n", "kind\n,mm,g,\n"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xlsx": workbook([["Report"], [], HEADER, *EXPECTED]),
    "parquet": parquet(pl.DataFrame(EXPECTED, HEADER, orient="row")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    labelled = read(FORMS[form], "last")
    assert labelled.table.schema.names == ("site", "length", "mass")
    assert cells(labelled) == EXPECTED


def test_a_missing_header_or_a_missing_name_is_noticed(read):
    assert cells(read("\n".join(LINES[1:]), "last")) == EXPECTED
    short = read("x,y\n\n" + "p,1,2\nq,3,4\n" * 3, "1")
    assert (short.table.schema.names, cells(short)[0]) == (("x", "y"), [1, 2, "p"])
    assert read("2019,2020,kind\n" + "1,2,a\n3,4,b\n" * 4).table.schema.names == ("2019", "2020")


def test_arff_and_libsvm_name_their_target(read):
    arff = "% note\n@relation r\n@attribute n integer\n@attribute 'c d' {1, 2}\n"
    arff += "@attribute y {p,q}\n@data\n1.5,2,p\n?,1,q\n"
    assert cells(read(arff, None, "a.arff")) == [[1.5, "2", "p"], [None, "1", "q"]]
    assert cells(read("+1 1:0.5 3:2\n\n-1 2:1 # note\n", None, format="libsvm")) == [
        [0.5, 0, 2, "+1"],
        [0, 1, 0, "-1"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("30.5", "about 30"), "line 3, column 'length': 'about 30'"),
        ("T\n\n" + CLEAN.replace("30.5", "#DIV/0!"), "line 5, column 'length': '#DIV/0!'"),
        (CLEAN.replace("30.5", "inf"), "line 3, column 'length': 'inf'"),
        (CLEAN.replace("5,a", "5%,a").replace("0,b", "0%,b"), "'3000%' is in '%'"),
        (CLEAN.replace("30.5,", ""), "line 3 has 3 cells"),
        (CLEAN.replace("30.5", "30,5"), "line 3 has 5 cells"),
        (CLEAN + 'Kéa,1,2,"a\nKéa,1,2,b\n', "line 14 opens a quote"),
        (CLEAN.replace("mass", "length"), "'length' more than once"),
        ('x,kind\n"3,700",a\n"4,100",b\n', "`decimal='.'`"),
        (CLEAN.replace("kind", "sort"), "no column 'kind'; the data has 'site'"),
        ("x,kind\n" + "".join(f"{at % 3},{at}.5\n" for at in range(30)), "looks continuous"),
        (LINES[0], "no rows"),
        ("\n \n", "is empty"),
        (b"\x89PNG\0\0\1", "not a text table"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PAR1 and no more", "Parquet"),
        (workbook([HEADER, *EXPECTED, ["Kéa", "#DIV/0!", 1, "a"]]), "row 14, column 'length'"),
        (workbook([HEADER], [HEADER]), "`sheet`"),
        ("x,kind\n" + "1" * (7 << 20), "longer than the limit"),
        ("," * 60_000 + "kind\n", "the limit is 50,0"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_gaps_and_labels_are_read_as_typed(read):
    assert cells(read("x,t,kind\n?,None,007\nNA,n/a,7\n1,,7\n2,z,\n")) == [
        [None, "None", "007"],
        [None, None, "7"],
        [1, None, "7"],
    ]
    verbatim = read("x,kind\n01,NA\n1,EU\n", roles={"categorical": ["x", "kind"]})
    assert cells(verbatim) == [["01", "NA"], ["1", "EU"]]


def test_a_label_is_the_same_with_a_decimal_zero(read):
    assert [row[-1] for row in cells(read("x,kind\n0,1\n1,1.0\n2,2\n3,1\n"))] == [1, 1, 2, 1]


def test_a_table_that_cannot_fit_is_refused_with_the_cure(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    with pytest.raises(InputError, match=r"needs about 0\.2 GB .*use fewer rows or columns"):
        CoveringClassifier().fit(np.zeros((10_000, 1000), bool), np.arange(10_000) % 2)


def test_identifiers_are_left_out_with_a_reason(read, caplog):
    def table(n):
        return "n,ID,name,x,kind\n" + "".join(
            f"{at + 1},{at * at},p{at},{at % 4},{at % 2}\n" for at in range(n)
        )

    with caplog.at_level(logging.INFO, "covering"):
        assert read(table(20)).table.schema.names == ("x",)
    assert [message.split("'")[1] for message in caplog.messages[:3]] == ["n", "ID", "name"]
    assert (
        len(read(table(19)).table.schema.names)
        == len(read(table(20), roles={"keep_identifiers": True}).table.schema.names)
        == 4
    )
    assert read(table(20), roles={"ignore": ["2", "3", "4"]}).table.schema.names == ("n",)


def test_a_quoted_cell_may_span_chunks(read, monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 32)
    assert (
        cells(read("t,kind\n" + '"one\ntwo",a\nplain,b\n' * 20, delimiter=","))
        == [["one\ntwo", "a"], ["plain", "b"]] * 20
    )


words = st.text("xyzé,;\"' \t\n", max_size=6).map(lambda text: f"w{text}w")
numbers = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(
        st.tuples(
            numbers,
            st.sampled_from(["p", "q q", 'r,"s"']),
            numbers | st.none(),
            st.sampled_from("ab"),
        ),
        min_size=3,
        max_size=15,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    words,
)
def test_what_a_csv_writer_wrote_is_read_back(
    read, rows, delimiter, quoting, ending, encoding, word
):
    rows = [*map(list, rows), [0.5, word, 1.5, "a"]]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(
        [["x", "t", "z", "kind"], *rows]
    )
    assert cells(read(text.getvalue().encode(encoding))) == rows


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)),
            st.sampled_from([b"", b'"', b",", b"\n", b"\xff", b"\0", b";", b" ", b"-"]),
        ),
        max_size=6,
    )
)
def test_a_mangled_file_is_read_or_refused(read, edits):
    content = CLEAN.encode()
    for at, piece in edits:
        content = content[:at] + piece + content[at + 1 :]
    try:
        labelled = read(content, "last")
    except CoveringError:
        return
    assert 0 < len(labelled.table) == len(labelled.target.codes) <= len(LINES) + len(edits)
