"""What worked in a release still does: its model files, and plugins written by its docs."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covering_core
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


def assert_holds(found, kept, changed=()):
    """Whatever was kept is found; keys may have been added, and a text may go on."""
    if isinstance(kept, dict):
        for key in kept.keys() - changed:
            assert_holds(found[key], kept[key], changed)
    elif isinstance(kept, str):
        assert found == kept or found.startswith(f"{kept}, ")
    elif isinstance(kept, list):
        for pair in zip(found, kept, strict=True):
            assert_holds(*pair, changed)
    else:
        assert found == (pytest.approx(kept, 1e-4, 1e-6) if isinstance(kept, float) else kept)


@pytest.mark.usefixtures("_registered")
@pytest.mark.parametrize("name", ["hsc", "rhc", "spheres", "examples", "partitions"])
def test_a_kept_file_explains_itself_as_it_did(name):
    folder = FORMAT_1.with_name("format_2") / "encodings"
    clf, rows = load(folder / f"{name}.covering"), pd.read_csv(folder / "rows.csv")
    said = {
        "rules": clf.rules(3).to_json(),
        "rules as text": str(clf.rules(3)),
        "explain": [each.to_json() for each in clf.explain(rows[:6])],
        "importances": clf.feature_importances_.tolist(),
    }
    kept = json.loads((folder / f"{name}.json").read_text())
    # Where many trees vote, the changelog gives the steps for these.
    changed = ("sql", "mattered", "baseline", "importances", "change", "note") * (
        name not in ("hsc", "rhc")
    )
    assert_holds(json.loads(json.dumps(said)), kept, changed)


def test_a_public_name_stays_unless_the_changelog_gives_the_step():
    changes = (FORMAT_1.parents[1] / "docs/changelog.md").read_text().split("\n## ")[1]
    names = Path(__file__).with_name("names.txt").read_text().split()
    assert [n for n in names if not hasattr(covering_core, n) and f"`{n}`" not in changes] == []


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
