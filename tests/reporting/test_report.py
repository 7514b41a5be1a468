import io
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load
from covering_core.reporting import class_map

TAG = "<script>alert(1)</script>"
FORMAT_1 = Path(__file__).parents[1] / "format_1"


def tags_in(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(tag)
    parser.feed(html)
    return set(found)


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({TAG: rng.choice([TAG, "plain"], n_rows), "x": rng.normal(size=n_rows)})
    odds = frame.x + 2 * (frame[TAG] == TAG) + rng.normal(size=n_rows)
    return frame, pd.Series(np.where(odds > 1, TAG, "no"), name=TAG)


@pytest.mark.parametrize("cover", ["spheres", "rhc"])
def test_the_page_is_true_and_the_users_text_stays_text(cover):
    clf, (new, truth) = CoveringClassifier(cover, random_state=0).fit(*table(800, 0)), table(300, 1)
    new.loc[6, "x"] = 500
    page = clf.report(new, truth)
    assert f"<b>{clf.score(new, truth):.1%}</b>right" in page
    assert re.search(r"row 7</td>.*x = 500 is", page)
    assert "training table" not in page
    assert not re.search(r"https?:|src=|href=", page)
    for shown in page, clf.rules(3), clf.explain(new[:1])[0]:
        assert "script" not in tags_in(shown._repr_html_())
        assert "&lt;script&gt;" in shown._repr_html_()


def test_the_training_table_is_known_in_any_order_and_labels_are_optional():
    frame, y = table(300, 0)
    clf = CoveringClassifier(random_state=0).fit(frame, y)
    assert "This is the training table" in clf.report(frame, y)
    assert "This is the training table" in clf.report(frame[::-1])
    assert "no labels" in clf.report(frame)
    assert "training table" not in clf.report(table(300, 1)[0])


@pytest.mark.parametrize(
    ("X", "y", "truth"),
    [
        ([[1.0]], [0], [0]),
        ([[1.0, 2], [1.0, 2]], [0, 1], [0, 7]),
        ([[0], [1], [2]], [0, 1, 2], [1, 1, 1]),
    ],
)
def test_degenerate_tables_get_a_page(X, y, truth):
    assert "nan" not in CoveringClassifier().fit(X, y).report(X, truth).replace("nant", "")


@pytest.mark.parametrize("name", ["forest", "hsc", "union"])
def test_a_model_of_format_1_gets_a_page(name):
    page = load(FORMAT_1 / f"{name}.covering").report(pd.read_csv(FORMAT_1 / "rows.csv"))
    assert "no profile" in page


def test_the_commands_give_what_the_library_does(covering, tmp_path):
    frame, y = table(600, 0)
    frame.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    covering("fit", "rows.csv", "--target", "y", "-o", "model")
    covering("report", "model", "rows.csv", "-o", "page.html")
    page, clf = (tmp_path / "page.html").read_text("utf-8"), load(tmp_path / "model")
    assert "This is the training table" in page
    assert "Calibration" in page
    assert covering("rules", "model", "--sql").stdout.strip() == clf.rules().to_sql()
    written = pd.read_csv(io.StringIO(covering("predict", "model", "rows.csv", "--why").stdout))
    leading = [max(each.mattered, key=each.mattered.get) for each in clf.explain(frame[:40])]
    assert (written.why_1[:40].str.split(" = ").str[0] == leading).mean() > 0.9
    assert (written.strange.notna() == (written.status != "covered")).all()
    covering("fit", "rows.csv", "--target", "y", "--cover", "hsc", "-o", "tree")
    written = pd.read_csv(io.StringIO(covering("predict", "tree", "rows.csv", "--why").stdout))
    assert written.why_1[0] == " and ".join(
        load(tmp_path / "tree").explain(frame[:1])[0].region.conditions
    )


def test_the_map_shows_each_class_where_its_rows_are():
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 4)) + 8 * np.eye(3, 4)[y] * [1, 1, 5, 1]
    clf, low, high = CoveringClassifier(random_state=0).fit(X, y), np.full(2, -4), np.full(2, 12)
    image = class_map._map_of_rows(clf.model_, clf._table(X), [0, 1], low, high, 1)
    across, up = ((X[:, :2] - low) / (high - low) * len(image)).astype(int).T
    own = class_map._palette(clf.model_)[:, y]
    assert (image[up, across] == own).all(axis=2).any(axis=0).mean() > 0.98
