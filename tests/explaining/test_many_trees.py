"""Where many trees vote: shares, rules, changes and importances are true."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from ellipsoids import KMeansEllipsoids
from hypothesis import given, settings
from hypothesis import strategies as st
from references import exact_shapley

from covering_core import CoveringClassifier, CoveringError, OptionError, load
from covering_core.explaining import explainer_of

PARTS = [("spheres",), ("sphere-forest",), ("rhc", "bagging:members=8,columns=1", "lbbr")]
PLANS = ["month's", 'a "year"', "two, years"]


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            'the "plan"': rng.choice(PLANS, n_rows, p=[0.6, 0.2, 0.2]),
            "tenure": rng.integers(0, 72, n_rows),
            "it's due": np.where(rng.random(n_rows) < 0.15, np.nan, rng.normal(50, 9, n_rows)),
            "day": np.datetime64("2024-01-01T00") + rng.integers(0, 9000, n_rows),
            "town": rng.choice([None, *(f"t{n}" for n in range(30))], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    effects = rng.choice([0, 1, 2], 4) if seed > 9 else [0.7, 0.5, 0.5, 0.5]
    signs = [
        frame["it's due"].isna(),
        frame.day > "2024-07-01",
        frame.town < "t2",
        frame["it's due"] > 55,
    ]
    odds = 2.5 * (frame.iloc[:, 0] == PLANS[0]) - frame.tenure / 18 + np.dot(effects, signs) - 1
    return frame, np.where(rng.logistic(size=n_rows) < odds, "leaves", "stays")


@pytest.fixture(scope="module", params=PARTS, ids=str)
def clf(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    CoveringClassifier(*request.param, random_state=0).fit(*customers(4000, 0)).save(path)
    return load(path)


def test_shares_add_up_to_the_confidence_whoever_answered(clf):
    rows = customers(12, 1)[0]
    rows.loc[:2, "noise"] = 40
    explanations = clf.explain(rows)
    assert {each.status for each in explanations} == {"covered", "fallback"}
    for each in explanations:
        assert each.baseline + sum(each.mattered.values()) == pytest.approx(each.confidence)
        assert json.loads(json.dumps(each.to_json(), allow_nan=False))["baseline"] == each.baseline
    assert clf.explain(rows[5:6])[0].mattered == explanations[5].mattered


@pytest.mark.parametrize("cover", ["spheres", "sphere-forest"])
def test_shares_are_near_exact_shapley_values(cover):
    (frame, y), rows = customers(3000, 0), customers(8, 1)[0]
    clf = CoveringClassifier(cover, random_state=0).fit(frame, y)
    codes = clf.predict_proba(rows).argmax(axis=1)
    exact = [exact_shapley(clf, row, codes[at], frame[:150]) for at, row in rows.iterrows()]
    found = [[each.mattered[name] for name in frame] for each in clf.explain(rows)]
    assert np.corrcoef(np.ravel(exact), np.ravel(found))[0, 1] > 0.95


def test_explain_and_why_give_the_same_reasons_toward_a_named_class():
    clf = CoveringClassifier(rejection="error-budget:rate=0.1", random_state=0)
    model, rows = clf.fit(*customers(4000, 0)).model_, customers(40, 1)[0]
    columns = explainer_of(model).reasons(table := clf._table(rows), model.decide(table), 1)
    explanations = clf.explain(rows)
    assert {each.status for each in explanations} == {"covered", "rejected"}
    for at, each in enumerate(explanations):
        assert each.reasons == tuple(filter(None, (columns[f"why_{n}"][at] for n in (1, 2, 3))))
        assert each.reasons[0].startswith(max(each.mattered, key=each.mattered.get))
        assert all(f"toward {each.credited} (+" in reason for reason in each.reasons)


def test_the_shares_of_a_few_columns_are_the_same_for_less_work(clf):
    explainer, table = explainer_of(clf.model_), clf._table(customers(30, 1)[0])
    every, few = (explainer.shares(table, 0, np.array(own), 1) for own in (range(6), [4, 1]))
    np.testing.assert_allclose(few, every[:, [4, 1]], atol=1e-12)


def test_a_very_wide_table_credits_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(600, 1100))
    clf = CoveringClassifier(random_state=0).fit(X, X[:, 7] + X[:, 1090] > 0)
    assert set(np.argsort(clf.feature_importances_)[-2:]) == {7, 1090}


@pytest.mark.parametrize("rare", [0.5, 0.04])
def test_importances_are_steady_and_are_the_mean_size_of_the_shares(rare):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6500, 6))
    odds = X @ [2, 1, 1, 0.5, 0, 0] + rng.logistic(size=6500)
    y = odds > np.quantile(odds, 1 - rare)
    models = [CoveringClassifier(random_state=seed).fit(X[500:], y[500:]) for seed in range(4)]
    shares = [[w.mattered[f"column{n + 1}"] for n in range(6)] for w in models[0].explain(X[:500])]
    means = np.abs(shares).mean(axis=0)
    assert np.ptp([each.feature_importances_ for each in models], axis=0).max() < 0.05
    assert models[0].feature_importances_ == pytest.approx(means / means.sum(), abs=0.05)


def test_noise_has_next_to_no_importance_and_the_commonest_value_can_matter():
    frame, y = customers(4000, 0)
    frame["code"] = [f"c{n}" for n in np.random.default_rng(0).integers(0, 900, 4000)]
    clf = CoveringClassifier(random_state=0).fit(frame, y)
    assert clf.feature_importances_[-2:].max() < 0.02
    leaving = frame[(frame.iloc[:, 0] == PLANS[0]) & (clf.predict(frame) == "leaves")][:10]
    assert all(each.mattered['the "plan"'] > 0.05 for each in clf.explain(leaving))


def matching(frame, sql):
    database = sqlite3.connect(":memory:")
    frame.to_sql("rows", database, index_label="number")
    return [number for (number,) in database.execute(f"SELECT number FROM rows WHERE {sql}")]


@settings(max_examples=12)
@given(st.integers(10, 10**6), st.sampled_from([40, 400, 9000]))
def test_a_rule_counts_the_rows_that_its_sql_matches(seed, n_rows):
    frame, y = customers(n_rows, seed)
    rules = CoveringClassifier("sphere-forest:trees=2", random_state=0).fit(frame, y).rules()
    matched = [matching(frame, rule.sql) for rule in rules]
    assert sorted(np.concatenate(matched)) == [*range(n_rows)]
    for rule, rows in zip(rules, matched, strict=True):
        assert rule.counts == pd.Series(y[rows]).value_counts().to_dict()
        assert len(rule.conditions) <= 4
        assert all("." not in text for text in rule.conditions if "tenure" in text)
    assert matching(frame, f"({rules.to_sql()}) IS NULL") == []


def test_rules_say_how_far_they_go_and_their_precision_holds(clf):
    (frame, _), (new, truth), rules = customers(4000, 0), customers(6000, 1), clf.rules(4)
    given = {row: rule.label for rule in rules for row in matching(frame, rule.sql)}
    agreement = (clf.predict(frame.loc[list(given)]) == list(given.values())).mean()
    assert {rule.label for rule in rules} == {"leaves", "stays"}
    assert (rules.reach, rules.agreement) == (len(given) / 4000, pytest.approx(agreement, abs=0.03))
    errors = [abs(r.precision - (truth[matching(new, r.sql)] == r.label).mean()) for r in rules]
    assert np.mean(errors) < 0.03


def test_the_rule_shown_holds_its_row_even_with_gaps_and_new_text(clf):
    rows = customers(16, 1)[0]
    rows.iloc[::2, 0], rows.loc[::3, "tenure"], rows.loc[::5, "town"] = "it's new", np.nan, "new"
    rows.iloc[1, 0] = None
    for at, each in enumerate(clf.explain(rows)):
        assert at in matching(rows, each.region.sql)


def test_a_class_that_is_nowhere_the_commonest_has_a_rule_with_a_low_precision():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    bad = rng.random(6000) < np.where(X[:, 1] > 0.9, 0.3, 0.02)
    (rule,) = (
        each for each in CoveringClassifier(random_state=0).fit(X, bad).rules() if each.label
    )
    assert (rule.precision, "column2 >" in str(rule)) == (pytest.approx(0.3, abs=0.12), True)


def test_a_change_uses_values_that_occur_and_does_change_the_answer(clf):
    frame, rows, changed = customers(4000, 0)[0], customers(15, 1)[0], 0
    for at, each in enumerate(clf.explain(rows)):
        if each.change:
            changed += 1
            decided = clf.decide(rows[at : at + 1].assign(**each.change.values))
            assert each.prediction != decided.prediction[0] == each.change.prediction
            assert decided.status[0] == "covered"
            assert decided.confidence[0] == each.change.confidence
            assert 1 <= len(each.change.values) <= 2
            assert all((frame[name] == value).any() for name, value in each.change.values.items())
    assert changed >= 12


def test_a_change_never_gives_a_row_two_colours_nor_touches_a_fixed_column():
    rng = np.random.default_rng(0)
    colour, size = rng.integers(0, 3, 3000), rng.random(3000)
    X, y = np.c_[np.eye(3)[colour], size], (colour == 0) | (size > 0.8)
    clf = CoveringClassifier(random_state=0).fit(X, y)
    found = clf.explain(X[:20], fixed=[3])
    assert sum(bool(each.change) for each in found) > 10
    for row, each in zip(X, found, strict=False):
        new = {f"column{n + 1}": cell for n, cell in enumerate(row)}
        new |= each.change.values if each.change else {}
        assert (sum(list(new.values())[:3]), new["column4"]) == (1, row[3])
    with pytest.raises(CoveringError, match="age"):
        clf.explain(X[:1], fixed=["age"])


def test_the_change_is_small():
    X = np.random.default_rng(0).integers(0, 10, (3000, 2))
    (why,) = CoveringClassifier(random_state=0).fit(X, X[:, 0] > 5).explain([[2, 4]])
    assert why.change.values == {"column1": 6}


def test_a_cover_that_only_votes_is_explained_too_and_a_single_tree_has_no_sql(blobs):
    X, y, new = blobs
    (why,) = CoveringClassifier(KMeansEllipsoids(), random_state=0).fit(X, y).explain(new[:1])
    assert why.baseline + sum(why.mattered.values()) == pytest.approx(why.confidence)
    assert why.region.sql
    with pytest.raises(OptionError, match="JSON"):
        CoveringClassifier("rhc").fit(X, y).rules().to_sql()


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_tables_rules_are_shaped_and_tested_on_every_class(seed):
    x = np.arange(60.0)[:, None] / 7
    rules = CoveringClassifier(random_state=seed).fit(x, x[:, 0] > 4.2).rules()
    assert len(rules) == 2
    assert min(rule.precision for rule in rules) > 0.6
