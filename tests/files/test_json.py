import gzip
import json

import pandas as pd
import pytest

from covering_core import InputError
from covering_core.files import json_records
from covering_core.files.opening import open_source
from covering_core.files.source import ReadOptions

RECORDS = [{"x": 1, "kind": "é"}, {"kind": " b ", "x": 2.5}, {"x": None}]
LINES = "\n".join(map(json.dumps, RECORDS))


def rows_of(tmp_path, content, name="rows"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with open_source(str(tmp_path / name), ReadOptions()) as source:
        return source.read_all().cells.rows()


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        f"\ufeff\n{LINES}\n\n".replace("\n", "\r\n"),
        gzip.compress(LINES.encode()),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False),
        "\n".join(json.dumps(each, indent=2) for each in RECORDS),
        pd.DataFrame(RECORDS).to_json(),
        json.dumps({"x": [1, 2.5, None], "kind": ["é", "b", None]}, indent=1),
    ],
    ids=range(8),
)
def test_every_layout_gives_the_same_rows_whatever_the_files_name(tmp_path, content):
    assert rows_of(tmp_path, content) == [(1, "é"), (2.5, "b"), (None, None)]


def test_batches_may_differ_in_type_but_a_late_key_is_never_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "BATCH_CELLS", 1)
    monkeypatch.setattr(json_records, "_FIRST_RECORDS", 2)
    lines = '{"x": null}\n{"x": 1}\n{"x": "a"}\n{"x": [1]}\n'
    assert rows_of(tmp_path, lines) == [(None,), (1,), ("a",), ("[1]",)]
    with pytest.raises(InputError, match="line 5 has the key 'z'"):
        rows_of(tmp_path, lines + '{"z": 1}')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'{LINES}\n{{"x": 3', "line 4 is not JSON"),
        (json.dumps(RECORDS)[:-4], "record 3 is not JSON, or is cut short"),
        (f'{LINES}\n{{"X": 3}}', "line 4 spells the key 'x' as 'X'"),
        ('{"x": "\\ud800"}', "no character"),
        ("[[1, 2]]", "record 1 is no record"),
        (json.dumps({"data": RECORDS}), "inside an object"),
        (json.dumps({"count": 3, "data": RECORDS}), "inside an object"),
        ("[]", "empty"),
        ("", "empty"),
    ],
)
def test_what_is_no_table_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, content, "rows.json")
