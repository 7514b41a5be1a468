"""One record, and a reader that passes over bad cells, against the plain reading of a table."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, InputError
from covering_core.data.given import raw_table
from covering_core.data.reading import Conventions, TableReader

CELLS = {
    "x": [1.5, 2, True, np.float32(0.1), None, np.nan, "3", "n/a", "1,5", "oops", "4 kg", 10**400],
    "rate": [0.5, "50%", "", "5", "$5"],
    "kind": ["a", "A ", "7", 7, 7.0, "", "NA", None, "new"],
    "day": ["2024-02-03", dt.date(2024, 2, 3), None, "2024-02-03T10:00Z", "soon", 5.5],
}
RECORDS = st.fixed_dictionaries({name: st.sampled_from(own) for name, own in CELLS.items()})


@pytest.fixture(scope="module")
def clf():
    rows = np.arange(90)
    columns = {
        "x": rows / 7,
        "rate": [f"{n % 9}%" for n in rows],
        "kind": ["a", "7", None] * 30,
        "day": np.datetime64("2024-01-01") + rows % 40,
    }
    return CoveringClassifier(random_state=0).fit(columns, rows % 2)


def outcome(clf, rows):
    try:
        return clf.decide(rows).to_json()
    except InputError as error:
        return str(error)


@given(RECORDS)
def test_a_record_is_read_as_a_table_of_one_row_is(clf, record):
    assert outcome(clf, record | {"spare": [1, 2]}) == outcome(clf, [record])


@given(st.lists(RECORDS, min_size=1, max_size=12))
def test_a_lenient_reader_leaves_out_just_the_rows_that_cannot_be_read(clf, records):
    schema, unread, dotted = clf.model_.encoder.schema, {}, Conventions(decimal=".")

    def read(rows, unread=None):
        rows = [{name: each[name] for name in CELLS} for each in rows]
        return TableReader(schema, dotted).read(raw_table(rows), range(4), unread).as_known()

    values = read(records, unread)
    for at, record in enumerate(records):
        if at in unread:
            assert unread[at].startswith(f"row {at + 1}, column ")
            with pytest.raises(InputError):
                read([record])
        else:
            np.testing.assert_array_equal(values[at], read([record])[0])


@pytest.mark.parametrize("rejection", ["nearest-cover", "abstain", "least-cost"])
def test_one_row_is_decided_as_it_is_in_a_batch(rejection, blobs):
    X, y, new = blobs
    clf = CoveringClassifier(rejection=rejection, random_state=0).fit(X, y)
    assert [clf.decide(row[None]).to_json()[0] for row in new] == clf.decide(new).to_json()
