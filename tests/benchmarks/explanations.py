"""How true and how fast the default model's explanations are, on the business suite.

Usage: python tests/benchmarks/explanations.py BUSINESS KEPT [PART...]
"""

import sqlite3
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from business import TABLES, as_peer_wants, fitted_peer, split_table
from common import geometric_mean, ours, publish

from covering_core.explaining import explainer_of

sys.path.append(str(Path(__file__).parents[1] / "explaining"))
from references import exact_shapley, mixed

ROWS, BACKGROUND, TIMED_ROWS = 20, 600, 10_000
TIMED = ["adult", "credit_default_taiwan", "dry_bean", "electricity", "hmeq", "telco_churn"]


def own_shares(clf, rows):
    return np.array([[why.mattered.get(name, 0) for name in rows] for why in clf.explain(rows)])


def sampled_shapley(clf, row, code, background, rng):
    """By one random order of the columns for each background row."""
    count, width = background.shape
    ranks = rng.permuted(np.tile(np.arange(width), (count, 1)), axis=1)
    steps = background.iloc[np.arange(count).repeat(width + 1)].reset_index(drop=True)
    for name, rank in zip(background, ranks.T, strict=True):
        steps[name] = steps[name].mask((rank[:, None] < np.arange(width + 1)).ravel(), row[name])
    gains = np.diff(clf.predict_proba(steps)[:, code].reshape(count, -1))
    return np.take_along_axis(gains, ranks, axis=1).mean(axis=0)


def fall(clf, row, code, background, shares):
    """The confidence lost when the three columns of greatest share are drawn anew."""
    kept = np.ones((2, len(shares)), bool)
    kept[1, np.argsort(-shares)[:3]] = False
    before, after = clf.predict_proba(mixed(row, background, kept))[:, code].reshape(2, -1)
    return (before - after).mean()


def truth(folder, _):
    correlations, falls, errors, rng = [], [], [], np.random.default_rng(0)
    for name in TABLES:
        train, known, test, labels = split_table(folder, name)
        clf, rows = ours().fit(train, known), test[:ROWS]
        background, fresh = train[:BACKGROUND], train[-BACKGROUND:]
        pairs = list(zip((row for _, row in rows.iterrows()), clf.predict(rows), strict=True))
        reference = [sampled_shapley(clf, *pair, background, rng) for pair in pairs]
        theirs, own = (
            sum(fall(clf, *pair, fresh, shares) for pair, shares in zip(pairs, each, strict=True))
            for each in (reference, own_shares(clf, rows))
        )
        falls.append(own / theirs)
        errors.append(precision_errors(clf, test, labels))
        narrow = list(train.columns[np.argsort(-clf.feature_importances_)[:7]])
        clf.fit(train[narrow], known)
        pairs = zip((row for _, row in rows.iterrows()), clf.predict(rows), strict=True)
        exact = np.ravel([exact_shapley(clf, *pair, background[narrow]) for pair in pairs])
        correlations.append(np.corrcoef(exact, own_shares(clf, rows[narrow]).ravel())[0, 1])
    figures = {
        "correlation with exact Shapley values, on a table's seven leading columns": correlations,
        "confidence lost by redrawing the top three, as a ratio to a sampled Shapley's": falls,
    }
    rows = [[title, f"{np.mean(each):.3f}", f"{min(each):.3f}"] for title, each in figures.items()]
    publish("explanations.md", "shares", ["", "mean", "worst table"], rows)
    row = [sum(map(len, errors)), np.concatenate(errors).mean(), max(map(np.mean, errors))]
    publish("explanations.md", "precision", ["rules", "mean error, points", "worst table"], [row])


def precision_errors(clf, test, labels):
    """For each rule whose SQL matches 50 new rows or more, how far off its precision is."""
    database = sqlite3.connect(":memory:")
    test.copy().assign(_label=labels).to_sql("new", database)
    query = "SELECT count(*), avg(_label = ?) FROM new WHERE "
    found = [(r, *database.execute(query + r.sql, [r.label]).fetchone()) for r in clf.rules()]
    return [100 * abs(rule.precision - right) for rule, count, right in found if count >= 50]


def speed(folder, kept):
    from catboost import Pool

    rows = []
    for name in TIMED:
        table = split_table(folder, name)
        test = table.test.sample(TIMED_ROWS, replace=True, random_state=0)
        peer, _ = fitted_peer("CatBoost", table, Path(kept, f"{name}-20000-CatBoost.pickle"))
        clf = ours().fit(table.train[:100], table.known[:100])
        clf.explain(test[:1])  # loads the kernels
        clf.fit(table.train, table.known)
        started = time.process_time()
        explainer_of(clf.model_).reasons(typed := clf._table(test), clf.model_.decide(typed), 1)
        between = time.process_time()
        pool = Pool(as_peer_wants("CatBoost", test), cat_features=peer.get_cat_feature_indices())
        peer.get_feature_importance(pool, type="ShapValues", thread_count=1)
        rows.append([name, between - started, time.process_time() - between])
    rows.append(["geometric mean", *geometric_mean([row[1:] for row in rows])])
    rows = [[name, f"{own:.2f} s", f"{peer / own:.1f}x"] for name, own, peer in rows]
    publish(
        "explanations.md", "speed", ["table", "`--why`", "against CatBoost's SHAP values"], rows
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (truth, speed):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part(*sys.argv[1:3])
