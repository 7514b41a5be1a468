"""Error budgets, prediction sets and drift, on the business suite.

Usage: python tests/benchmarks/decisions.py BUSINESS [PART...]
"""

import sys
import warnings

import numpy as np
from business import TABLES, as_peer_wants, new_peer, split_table
from common import ours, publish

from covering_core import least_confidence

SEEDS, LEVEL = range(5), 0.9


def in_hindsight(confidence, wrong, rate):
    """The greatest share of rows that any threshold answers within the budget."""
    order = np.argsort(-confidence, kind="stable")
    n_rows = np.arange(1, len(order) + 1)
    allowed = (np.cumsum(wrong[order]) <= rate * n_rows) & (
        np.diff(confidence[order], append=-1) < 0
    )
    return n_rows[allowed].max(initial=0) / len(order)


def sure_and_wrong(shares, truth):
    return shares.max(axis=1), shares.argmax(axis=1) != truth


def by_lightgbm(table, rate):
    """Which rows it answers, with a fifth of the rows set aside for the same bound; its errors."""
    cut, model = len(table.train) * 4 // 5, new_peer("LightGBM", table.train)
    model.fit(as_peer_wants("LightGBM", table.train[:cut]), table.known[:cut])
    asked = (table.train[cut:], table.known[cut:]), (table.test, table.truth)
    votes = [(model.predict_proba(as_peer_wants("LightGBM", rows)), y) for rows, y in asked]
    held, (sure, wrong) = ((p.max(axis=1), model.classes_[p.argmax(axis=1)] != y) for p, y in votes)
    return sure >= least_confidence(*held, rate, LEVEL), wrong


def budget(folder):
    runs, sets = [], []
    for name in TABLES:
        for seed in SEEDS:
            table = split_table(folder, name, seed=seed)
            plain = ours(seed=seed, threads=1).fit(table.train, table.known)
            sure, wrong = sure_and_wrong(plain.predict_proba(table.test), table.truth)
            rate, held = wrong.mean() / 2, plain.predict_set(table.test, LEVEL)
            sets.append([held[np.arange(len(held)), table.truth].mean(), 1 - wrong.mean()])
            model = plain.set_params(rejection=f"error-budget:rate={rate}")
            answered = model.fit(table.train, table.known).predict(table.test) >= 0
            figures = [(in_hindsight(sure, wrong, rate), 1)]
            for kept, errors in (answered, wrong), by_lightgbm(table, rate):
                figures.append((kept.mean(), errors[kept].sum() <= rate * kept.sum()))
            runs.append(figures)
    means = 100 * np.mean(runs, axis=0)
    names = (
        "a threshold picked in hindsight",
        "**`error-budget`**",
        "LightGBM, with a calibration split",
    )
    rows = [
        [name, holds, answered, 100 * answered / means[0, 0]]
        for name, (answered, holds) in zip(names, means, strict=True)
    ]
    header = ["", "runs within the budget, %", "rows answered, %", "% of hindsight's"]
    publish("decisions.md", "budget", header, rows)
    held = 100 * np.array([share for share, accuracy in sets if accuracy < LEVEL])
    row = [len(held), held.mean(), held.min(), held.max()]
    publish("decisions.md", "sets", ["runs", "true class held, mean %", "least", "most"], [row])


def drift(folder):
    alarms, outputs, found, rng = [], [], [], np.random.default_rng(0)
    for name in TABLES:
        for seed in SEEDS[:2]:
            train, known, test, _ = split_table(folder, name, seed=seed)
            model = ours(seed=seed).fit(train, known)
            measured = [
                each for each in train.select_dtypes("number") if train[each].nunique() > 10
            ]
            for _ in range(10):
                rows = test.sample(1000, random_state=rng)
                alarms.append((same := model.drift(rows)).columns[0].shifted)
                outputs.append(any(each.shifted for each in same.outputs))
                for column in rng.choice(measured, 1) if measured else ():
                    moved = model.drift(rows.assign(**{column: 1.2 * rows[column]})).columns
                    found.append(any(each.shifted for each in moved if each.name == column))
    rows = [
        ["unshifted rows: some column is named", len(alarms), 100 * np.mean(alarms)],
        ["unshifted rows: an output is named", len(outputs), 100 * np.mean(outputs)],
        ["a column of over ten values times 1.2: it is named", len(found), 100 * np.mean(found)],
    ]
    publish("drift.md", "drift", ["1,000 test rows", "runs", "%"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (budget, drift):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
