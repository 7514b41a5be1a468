import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import CoveringClassifier, OptionError


def encode(encoding, row):
    point = []
    for column, cell in zip(encoding, row, strict=True):
        if "categories" in column:
            point += [float(cell == category) for category in column["categories"]]
        elif "values" in column:
            point += column["values"].get(cell, column["other"])
        else:
            value = cell.timestamp() if isinstance(cell, pd.Timestamp) else cell
            value = column["fill"] if np.isnan(value) else value
            point.append(
                (min(value, column.get("latest", value)) - column["offset"]) / column["scale"]
            )
            for part in column.get("calendar", ()):
                when = pd.Timestamp(value, unit="s")
                number = {"month": when.month, "weekday": when.weekday(), "hour": when.hour}
                point.append((number[part["part"]] - part["offset"]) / part["scale"])
            point += [float(pd.isna(cell))] * column["missing"]
    return point


def holds(shape, point):
    if shape["type"] == "box":
        return all(
            low <= v <= high
            for low, v, high in zip(shape["low"], point, shape["high"], strict=True)
        )
    total = 0.0
    for column, centre, unit in zip(shape["columns"], shape["centre"], shape["unit"], strict=True):
        gap = (point[column] - centre) * unit
        total += gap * gap
    return (total <= shape["squared_radius"]) == shape["inside"]


def by_rules(document, row):
    """Evaluate JSON rules as the docs say, with nothing from the library."""
    point, ancestors = encode(document["encoding"], row), document["views"][0]["ancestors"]
    matching = [
        rule
        for rule in document["rules"]
        if holds(rule["shape"], point)
        and all(holds(ancestors[str(at)], point) for at in rule["within"])
    ]
    return min(matching, key=lambda rule: rule["precedence"])["class"] if matching else None


def near(values):
    return [
        np.nextafter(np.nextafter(v, a), b)
        for v in values
        for a, b in [(v, v), (-1e9, -1e9), (1e9, 1e9)]
    ] + [np.nextafter(v, side) for v in values for side in (-1e9, 1e9)]


@given(
    st.integers(0, 10**6),
    st.sampled_from(["hsc", "hsc:divisions=3", "rhc", "rhc:distance=euclidean"]),
    st.sampled_from(["robust", "max"]),
)
def test_json_rules_give_predicts_answer_on_the_bounds_too(seed, cover, scaling):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.integers(0, 100, 20) / 7,
            "z": rng.integers(0, 2, 20) * 0.3,
            "t": rng.choice(["p", "q"], 20),
        }
    )
    clf = CoveringClassifier(cover, None, "abstain", scaling=scaling).fit(
        frame, rng.integers(0, 3, 20)
    )
    document = json.loads(json.dumps(clf.rules().to_json()))
    rows, x = (
        [*frame.itertuples(index=False), (np.nan, 0.3, "p" if "p" in set(frame["t"]) else "q")],
        document["encoding"][0],
    )
    for rule in document["rules"][:6]:
        shape, (_, z, t) = rule["shape"], rows[rng.integers(20)]
        if shape["type"] == "box":
            edges = shape["low"][0], shape["high"][0]
        else:
            rest = sum(
                (v - c) ** 2
                for v, c in zip(
                    encode(document["encoding"], (0, z, t))[1:], shape["centre"][1:], strict=True
                )
            )
            edges = [
                shape["centre"][0] + side * max(shape["squared_radius"] - rest, 0) ** 0.5
                for side in (-1, 1)
            ]
        rows += [
            (value, z, t) for value in near([edge * x["scale"] + x["offset"] for edge in edges])
        ]
    predictions = clf.predict(pd.DataFrame(rows, columns=frame.columns))
    assert [by_rules(document, row) for row in rows] == [None if p < 0 else p for p in predictions]


@given(st.integers(0, 10**6))
def test_a_printed_bound_and_the_floats_beside_it_agree_with_predict(seed):
    rng = np.random.default_rng(seed)
    clf = CoveringClassifier("hsc", None, "abstain").fit(
        rng.integers(-50, 50, (12, 1)) / 10, np.arange(12) % 2
    )
    rules = [(rule.conditions[0].replace(" = ", " == "), rule.label) for rule in clf.rules()]
    values = near(
        [float(n) for text, _ in rules for n in re.findall(r"(?<!\w)-?\d[\d.e+-]*", text)]
    )
    rules = [(compile(text, "rule", "eval"), label) for text, label in rules]
    expected = [
        next((label for text, label in rules if eval(text, {"column1": v})), -1) for v in values
    ]
    assert clf.predict(np.array(values)[:, None]).tolist() == expected


@pytest.mark.parametrize("rejection", ["nearest-cover", "lbbr", "abstain"])
@pytest.mark.parametrize("splitter", [None, "hsc-ensemble"])
@pytest.mark.parametrize("cover", ["hsc", "rhc", "sphere-forest", "spheres"])
def test_an_explanation_never_disagrees_with_decide(cover, splitter, rejection, blobs):
    X, y, new = blobs
    clf = CoveringClassifier(cover, splitter, rejection, random_state=0).fit(X, y)
    decisions, explanations = clf.decide(new[20:45]), clf.explain(new[20:45])
    assert [(e.prediction, e.status) for e in explanations] == list(
        zip(decisions.prediction, decisions.status, strict=True)
    )
    for each in explanations:
        assert each.status in str(each)
        assert json.loads(json.dumps(each.to_json(), allow_nan=False))["status"] == each.status
        assert bool(each.outside) == (each.status != "covered")
        if each.status == "covered" and each.region.label != each.prediction:
            assert "Summary rule, which the model departs from here" in str(each)
        assert bool(each.evidence) == (rejection == "lbbr" and each.status == "fallback")
    supports = [rule.support for rule in clf.rules()]
    assert supports == sorted(supports, reverse=True)
    assert ("summary" in str(clf.rules(2))) == (splitter is not None or "sphere" in cover)


def test_an_uncovered_row_is_told_which_column_put_it_outside():
    frame = pd.DataFrame({"mass": [100.0, 200.0], "site": ["p", "q"]})
    clf = CoveringClassifier("hsc").fit(frame, ["a", "b"])
    far, unseen = clf.explain(pd.DataFrame({"mass": [260.0, 100.0], "site": ["q", "r"]}))
    assert [each.note for each in far.outside] == [
        "mass = 260 is 60 above 200, the edge of the nearest region"
    ]
    assert [each.note for each in unseen.outside] == ["site = r was never seen in training"]


@pytest.mark.parametrize("cover", ["hsc:divisions=2", "rhc", "sphere-forest", "spheres"])
def test_the_deciding_column_is_the_most_important(cover):
    X = np.random.default_rng(0).random((400, 4))
    importances = (
        CoveringClassifier(cover, random_state=0).fit(X, X[:, 2] > 0.5).feature_importances_
    )
    assert (importances.argmax(), importances.sum()) == (2, pytest.approx(1))


@given(st.integers(0, 10**6))
def test_the_same_cells_grow_again_from_the_consistent_subset(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 60, (300, 2)) / 4
    y = (X[:, 0] > X[:, 1]) ^ (rng.random(300) < 0.02)
    whole = CoveringClassifier("hsc:divisions=3", scaling="minmax").fit(X, y)
    rows = whole.consistent_subset()
    again = CoveringClassifier("hsc:divisions=3", scaling="minmax").fit(X[rows], y[rows])
    assert len(rows) < 200
    assert {(r.label, r.conditions) for r in again.rules()} == {
        (r.label, r.conditions) for r in whole.rules()
    }


def test_other_covers_have_no_consistent_subset():
    with pytest.raises(OptionError, match="no consistent subset"):
        CoveringClassifier("rhc").fit([[0], [1]], [0, 1]).consistent_subset()


@pytest.mark.parametrize("cover", ["hsc", "rhc"])
@pytest.mark.parametrize("signal", [0, 1])
def test_trees_get_their_rows_right_and_their_rules_stay_exact_with_every_kind(cover, signal):
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 60, 300)
    frame = pd.DataFrame(
        {
            "shop": [f"s{shop}" for shop in shops],
            "size": np.where(rng.random(300) < 0.2, np.nan, rng.integers(0, 3, 300)),
            "day": np.datetime64("2024-01-01") + 40 * rng.integers(0, 20, 300),
        }
    ).drop_duplicates()
    y = np.where(
        rng.random(len(frame)) < 0.8 * signal,
        shops[frame.index] % 2,
        rng.integers(0, 2, len(frame)),
    )
    clf = CoveringClassifier(cover, None, "abstain").fit(frame, y)
    assert clf.predict(frame).tolist() == y.tolist()
    document = json.loads(json.dumps(clf.rules().to_json()))
    assert [by_rules(document, row) for row in frame.itertuples(index=False)] == y.tolist()
    if cover == "hsc":
        for shop, why in zip(frame["shop"][:20], clf.explain(frame[:20]), strict=True):
            named = re.findall(r"\bs\d+", conditions := " ".join(why.region.conditions))
            assert not named or (shop in named) != ("shop is not" in conditions)
