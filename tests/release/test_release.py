"""What worked in release 0.1.0 still does: its model files, and plugins written by its docs."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load, register, unregister
from covering_core.testing import checks_for

FORMAT_1 = Path(__file__).parents[1] / "format_1"
HOOKS = ("covering_covers", "covering_splitters", "covering_rejections")


def parts_in(file):
    names = runpy.run_path(str(file))
    return [part for hook in HOOKS if hook in names for part in names[hook]()]


PARTS = [
    part for file in sorted(Path(__file__).parent.glob("plugins/*.py")) for part in parts_in(file)
]


@pytest.fixture
def _registered():
    for part in PARTS:
        register(part)
    yield
    for part in PARTS:
        unregister(part)


@pytest.mark.usefixtures("_registered")
@pytest.mark.parametrize(
    "file",
    sorted(FORMAT_1.parent.glob("format_*/**/*.covering")),
    ids=lambda file: f"{file.parent.name}/{file.stem}",
)
def test_a_kept_file_decides_as_it_did_and_again_once_saved_anew(file, tmp_path):
    rows = pd.read_csv(file.with_name("rows.csv"), dtype={"code": str})
    expected = pd.read_csv(file.with_suffix(".csv"))
    load(file).save(tmp_path / "again")
    for decisions in load(file).decide(rows), load(tmp_path / "again").decide(rows):
        for field in ("prediction", "status"):
            assert getattr(decisions, field).tolist() == expected[field].tolist()
        for field in ("confidence", "novelty"):
            found = getattr(decisions, field)
            np.testing.assert_allclose(found, expected[field], rtol=1e-4, atol=1e-9)
    assert str(load(file).explain(rows[:5])[4])
    assert len(load(file).rules(2)) == 2


def test_format_1_remembers_the_rows_that_had_no_label():
    expected = json.loads((FORMAT_1 / "gaps/unlabelled-subset.json").read_text())
    assert load(FORMAT_1 / "gaps/unlabelled.covering").consistent_subset().tolist() == expected


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.name)
def test_released_plugins_conform_and_classify(part, blobs):
    for check in checks_for(part):
        check(part())
    X, y, _ = blobs
    clf = CoveringClassifier(**{part.kind: part()}, random_state=0).fit(X, y)
    assert clf.score(X, y) > 0.6
