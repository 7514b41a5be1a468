"""Gaps, dates and text keep their information, for every cover, and leak no label."""

import re

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier, load

COVERS = ["hsc", "rhc", "sphere-forest", "spheres"]
pytestmark = pytest.mark.parametrize("cover", COVERS)


def fitted(cover, frame, y):
    return CoveringClassifier(cover, random_state=0).fit(frame, y)


def words(numbers):
    return [f"v{number}" for number in numbers]


def test_that_a_cell_is_missing_is_learned(cover):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.3
    frame = pd.DataFrame({"ticked": np.where(y, 1, np.nan), "noise": rng.random(400)})
    clf = fitted(cover, frame[:300], y[:300])
    assert clf.score(frame[300:], y[300:]) == 1
    assert "ticked is missing" in str(clf.rules())


@pytest.mark.parametrize("n_days", [365, 1100])
def test_later_dates_are_on_the_later_side_and_no_stranger(cover, n_days):
    rng = np.random.default_rng(0)

    def rows(days):
        when = np.datetime64("2021-01-01") + days
        return pd.DataFrame({"when": when, "noise": rng.random(len(days))})

    days = rng.integers(0, n_days, 3000)
    clf = fitted(cover, rows(days), days >= n_days - 184)
    latest = clf.decide(rows(rng.integers(n_days - 90, n_days, 500)))
    later = clf.decide(rows(rng.integers(n_days, n_days + 90, 500)))
    assert later.prediction.mean() > 0.98
    assert (later.status == "covered").mean() > (latest.status == "covered").mean() - 0.1
    assert "when" in (text := str(clf.rules()))
    assert re.search(r"202\d-\d\d-\d\d", text)
    assert "e+09" not in text
    (early,) = clf.explain(rows(np.array([-9000])))
    assert re.fullmatch(
        r"when = 1996-05-12 is \d+ days before 20\d\d-\d\d-\d\d, the .*", early.outside[0].note
    )
    assert "when is later than training, and counts as 202" in str(
        clf.explain(rows(days[:1] + 9000))[0]
    )


def test_a_season_is_learned_and_carried_into_the_next_year(cover):
    days = np.sort(np.random.default_rng(0).integers(0, 4 * 365, 4000))
    frame = pd.DataFrame({"when": np.datetime64("2021-01-01") + days})
    y, past = frame["when"].dt.month.isin([6, 7, 8]), days < 3 * 365
    found = fitted(cover, frame[past], y[past]).decide(frame[~past])
    assert (found.prediction == y[~past]).mean() > 0.9
    assert (found.status == "covered").mean() > 0.8


def test_the_weekday_is_learned(cover):
    when = pd.Series(np.datetime64("2021-01-01") + np.random.default_rng(0).integers(0, 300, 900))
    frame, y = when.dt.strftime("%d %b %Y").to_frame("day"), when.dt.day_of_week >= 5
    assert fitted(cover, frame[:600], y[:600]).score(frame[600:], y[600:]) > 0.97


@pytest.mark.parametrize(("n_values", "n_rows"), [(200, 4000), (3000, 40_000)])
def test_a_text_column_of_many_values_decides_the_label(cover, n_values, n_rows, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(0, n_values, n_rows + 2000)
    frame = pd.DataFrame({"shop": words(values), "noise": rng.random(len(values))})
    y = rng.integers(0, 2, n_values)[values]
    fitted(cover, frame[:n_rows], y[:n_rows]).save(tmp_path / "m")
    clf = load(tmp_path / "m")
    assert clf.model_.encoder.width <= 3
    assert clf.score(frame[n_rows:], y[n_rows:]) > 0.99


def test_a_random_column_of_many_values_changes_neither_accuracy_nor_coverage(cover):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["a", "b"])
    y = frame["a"] + rng.normal(size=12_000) / 3 > 0

    def figures(frame):
        found = fitted(cover, frame[:8000], y[:8000]).decide(frame[8000:])
        return (found.prediction == y[8000:]).mean(), (found.status == "covered").mean()

    noisy = frame.assign(code=words(rng.integers(0, 5000, 12_000)))
    assert figures(noisy) == pytest.approx(figures(frame), abs=0.015)


def test_values_that_matter_only_together_with_another_column_are_told_apart(cover):
    rng = np.random.default_rng(0)
    values, side = np.repeat(np.arange(12), 100), np.arange(1200) % 2
    frame, y = (
        pd.DataFrame({"t": words(values), "side": side}),
        rng.integers(0, 2, 12)[values] ^ side,
    )
    assert fitted(cover, frame, y).score(frame, y) == 1


def test_years_of_dates_are_read_among_many_classes(cover):
    frame, y = pd.DataFrame({"day": np.datetime64("2020-01-01") + np.arange(1200)}), np.arange(1200)
    assert fitted(cover, frame, y // 100).score(frame, y // 100) > 0.9
