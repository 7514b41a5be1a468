"""Monotone columns, costs, importances, wrong labels and leaks, on the business suite.

Usage: python tests/benchmarks/policies.py BUSINESS [PART...]
"""

import sys
import warnings

import numpy as np
from business import TABLES, new_peer, read_table, scores, split_table
from common import geometric_mean, ours, publish
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from covering_core.evaluation.figures import suspect_labels
from covering_core.evaluation.scores import Scored

COSTS = (2, 0.3), (5, 0.5), (20, 0.8)
"""Of missing the rarer class, and of a referral. Missing the other class costs 1."""

DIRECTIONS = {
    "hmeq": {"DEBTINC": 1, "DELINQ": 1, "DEROG": 1, "NINQ": 1, "CLAGE": -1, "YOJ": -1},
    "credit_default_taiwan": {"LIMIT_BAL": -1, "PAY_AMT1": -1, "PAY_AMT2": -1, "PAY_2": 1},
    "telco_churn": {"tenure": -1, "MonthlyCharges": 1},
    "adult": {"education-num": 1, "hours-per-week": 1},
    "online_shoppers": {"PageValues": 1, "ExitRates": -1, "BounceRates": -1},
    "weather_aus": {"Humidity3pm": 1, "WindGustSpeed": 1, "Sunshine": -1, "Pressure3pm": -1},
}


def monotone(folder):
    rows = []
    for name, directions in DIRECTIONS.items():
        split = split_table(folder, name)
        signs = [directions.get(column, 0) for column in split.train]
        models = (
            ours(threads=1).set_params(monotone=directions),
            new_peer("LightGBM", None).set_params(monotone_constraints=signs),
            new_peer("XGBoost", None).set_params(monotone_constraints=tuple(signs)),
            ours(threads=1),
        )
        shares = (each.fit(split.train, split.known).predict_proba(split.test) for each in models)
        rows.append([name, len(directions), *(f"{scores(p, split.truth)[0]:.4f}" for p in shares)])
    header = ["log loss", "columns", "**covering**", "LightGBM", "XGBoost", "with no directions"]
    publish("decisions.md", "monotone", header, rows)


def of_two_classes(folder):
    return [name for name in TABLES if read_table(folder, name)[1].nunique() == 2]


def in_hindsight(risks, is_rare, miss, refer):
    """The least total cost of any two thresholds, between which rows are referred."""
    ranks = np.unique(risks, return_inverse=True)[1]
    rare, common = (np.r_[0, np.bincount(ranks, each).cumsum()] for each in (is_rare, ~is_rare))
    below, above = miss * rare - refer * (rare + common), common[-1] - common
    return (np.minimum.accumulate(below) + refer * (rare + common) + above).min()


def by_rule(risks, is_rare, miss, refer):
    """Each row's cost, if it gets the answer of least expected cost."""
    choice = np.argmin([miss * risks, 1 - risks, np.full(len(risks), refer)], axis=0)
    return np.choose(choice, [miss * is_rare, 1.0 * ~is_rare, refer])


def costs(folder):
    found = {pair: [] for pair in COSTS}
    for name in of_two_classes(folder):
        train, known, test, truth = split_table(folder, name)
        rare = int(np.bincount(known).argmin())
        peer = new_peer("LightGBM", None).fit(train, known).predict_proba(test)[:, rare]
        for (miss, refer), ratios in found.items():
            clf = ours(threads=1, rejection=f"least-cost:miss.{rare}={miss},refer={refer}")
            labels, is_rare = clf.fit(train, known).predict(test), truth == rare
            own = np.where(labels < 0, refer, np.where(is_rare, miss, 1) * (labels != truth)).sum()
            covered = clf.model_.decide(clf._table(test)).covered
            risks, left = clf.predict_proba(test)[covered, rare], refer * (~covered).sum()
            theirs = by_rule(peer, is_rare, miss, refer)
            best = left + in_hindsight(risks, is_rare[covered], miss, refer)
            ratios.append(own / np.array([best, left + theirs[covered].sum(), theirs.sum()]))
            print(name, miss, refer, ratios[-1].round(3))
    rows = [
        [
            f"{miss} and {refer}",
            *(f"{geometric_mean(each):.3f} ({each.max():.3f})" for each in np.transpose(ratios)),
        ]
        for (miss, refer), ratios in found.items()
    ]
    header = ["a missed rare row, and a referral", "thresholds in hindsight", "LightGBM"]
    publish("decisions.md", "costs", [*header, "LightGBM, free to answer the uncovered"], rows)


def per_class(folder):
    runs = []
    for name in of_two_classes(folder):
        for seed in range(5):
            train, known, test, truth = split_table(folder, name, seed=seed)
            clf = ours(seed=seed, threads=1).fit(train, known)
            rate = (1 - clf.score(test, truth)) / 2
            clf.set_params(rejection=f"error-budget:rate={rate},per_class=true").fit(train, known)
            labels = clf.predict(test)
            given = [(labels != truth)[labels == each] for each in np.unique(labels[labels >= 0])]
            tests = [binomtest(int(each.sum()), len(each), rate, "greater") for each in given]
            kept = all(each.statistic <= rate for each in tests)
            runs.append([kept, any(t.pvalue < 0.05 for t in tests), (labels >= 0).mean()])
    header = ["runs", "within the budget in each label, %", "beyond it surely, %", "answered, %"]
    publish("decisions.md", "per-class", header, [[len(runs), *100 * np.mean(runs, axis=0)]])


def importances(folder):
    found = []
    for name in TABLES:
        train, known, test, _ = split_table(folder, name)
        models = [ours(seed=seed, threads=1).fit(train, known) for seed in range(5)]
        by_seed = 100 * np.array([each.feature_importances_ for each in models])
        shares = [[why.mattered.get(c, 0) for c in train] for why in models[0].explain(test[:500])]
        means = np.abs(shares).mean(axis=0)
        error = np.abs(100 * means / means.sum() - by_seed[0]).max()
        found.append([np.ptp(by_seed, axis=0).max(), error])
        print(name, np.round(found[-1], 1))
    titles = "between five seeds", "from the mean size of `explain`'s shares on 500 test rows"
    rows = [
        [title, np.median(each), f"{each.max():.1f} ({TABLES[each.argmax()]})"]
        for title, each in zip(titles, np.transpose(found), strict=True)
    ]
    header = ["a column's greatest difference, in points", "median table", "worst table"]
    publish("explanations.md", "importances", header, rows)


def flips_found(folder, name, rng):
    """The share of the changed labels among as many suspects, by ten folds."""
    frame, labels = read_table(folder, name)
    y = np.unique(labels, return_inverse=True)[1]
    flipped = rng.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + rng.integers(1, y.max() + 1, len(flipped))) % (y.max() + 1)
    folds, shares = rng.permutation(len(y)) % 10, np.empty((len(y), y.max() + 1))
    for own in (folds == fold for fold in range(10)):
        shares[own] = ours(threads=1).fit(frame[~own], y[~own]).predict_proba(frame[own])
    scored = Scored(y, shares, np.ones(len(y)), np.arange(len(y)))
    listed = suspect_labels(scored, range(len(y)), len(flipped), lambda row: {"row": row})
    return np.isin(flipped, [each["row"] for each in listed]).mean()


def audit(folder):
    rng, named = np.random.default_rng(0), []
    for name in TABLES:
        train, known, _, _ = split_table(folder, name)
        noisy = np.where(rng.random(len(known)) < 0.01, rng.permutation(known), known)
        leaks = np.char.add("state ", noisy.astype(str)), noisy + rng.random(len(known))
        tables = train, *(train.assign(leak=each) for each in leaks)
        found = (ours(threads=1).fit(X, known).model_.expectations.leaks for X in tables)
        named.append([[leak.column for leak in each] for each in found])
        print(name, named[-1])
    clean, *leaking = zip(*named, strict=True)
    rows = [
        [
            "dry_bean with 5% of its labels changed: those among as many suspects",
            f"{flips_found(folder, 'dry_bean', rng):.1%}",
        ],
        ["tables as they are: a leak is named", f"{sum(map(bool, clean))} of {len(clean)}"],
        *(
            [
                f"with {kind} that restates 99% of the labels: it is named",
                f"{sum('leak' in each for each in found)} of {len(found)}",
            ]
            for kind, found in zip(("a text", "a number"), leaking, strict=True)
        ),
    ]
    publish("evaluation.md", "audit", ["check", "found"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in sys.argv[2:] or ("monotone", "costs", "per_class", "importances", "audit"):
            globals()[part](sys.argv[1])
