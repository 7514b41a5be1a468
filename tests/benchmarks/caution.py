"""Knowing when not to answer: novelty and coverage.

Usage: python tests/benchmarks/caution.py BUSINESS DATA [PART...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
import spoiling
from business import TABLES, read_table, split_table
from common import SPEED_SUITE, for_peers, geometric_mean, ours, publish, read, seconds, split
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

PAGE = "novelty.md"
COVERS = ("spheres", "sphere-forest")
SKEWED = [0.6, 0.2, 0.1, 0.05, 0.03, 0.02]
NOVELTY_SUITE = ["optdigits", "letter", "satimage", "segmentation_2310", "libras"]


def caught(folder, name, cover, with_noise):
    """For each way of spoiling, the share of rows above the 95th percentile of the clean ones."""
    (train, known, test, _), rng = (
        split_table(folder, name, spoiling.TRAINING_ROWS),
        np.random.default_rng(0),
    )
    test = test[: spoiling.TEST_ROWS]
    tables = [train, test, *(spoiling.spoiled(train, test, way, rng) for way in spoiling.WAYS)]
    if with_noise:
        tables = [
            each.assign(noise=[f"v{n}" for n in rng.integers(0, 3000, len(each))])
            for each in tables
        ]
    model = ours(cover).fit(tables[0], known)
    clean, *bad = (model.decide(each).novelty for each in tables[1:])
    return [100 * (each > np.quantile(clean, 0.95)).mean() for each in bad]


def spoiled(folder, _):
    rows = []
    for cover, with_noise in ("spheres", False), ("spheres", True), ("sphere-forest", False):
        shares = np.mean(
            [caught(folder, name, cover, with_noise) for name in spoiling.TABLES], axis=0
        )
        title = f"`{cover}`" + ", beside a random column of 3,000 values" * with_noise
        rows.append([title, *shares, f"**{shares.mean():.1f}**"])
    publish(PAGE, "spoiled", ["", *spoiling.WAYS, "mean"], rows)


def areas(train, known, test, strange):
    """The AUROC of each cover's novelty, and of the exact distance to the nearest row."""
    scaled_train, scaled_test = for_peers(train, test)
    exact = NearestNeighbors(n_neighbors=1).fit(scaled_train).kneighbors(scaled_test)[0][:, 0]
    found = [ours(cover).fit(train, known).decide(test).novelty for cover in COVERS]
    return [roc_auc_score(strange, each) for each in (*found, exact)]


def unseen(business, data):
    results = {}
    for name in NOVELTY_SUITE:
        train, test, known, truth = split(*read(data, name))
        held_out = [
            areas(train[known != code], known[known != code], test, truth == code)
            for code in range(5)
        ]
        results[name] = np.mean(held_out, axis=0)
    results["mean of the first four"] = np.mean(list(results.values())[:4], axis=0)
    (train, known), (test, truth) = (
        read_table(business, f"nsl_kdd_{part}") for part in ("train20", "test")
    )
    results["unseen attacks"] = areas(train, known, test[:8000], ~truth[:8000].isin(known))
    rows = [[name, *(f"{area:.3f}" for area in found)] for name, found in results.items()]
    publish(
        PAGE, "unseen", ["", *(f"`{cover}`" for cover in COVERS), "exact nearest neighbour"], rows
    )


def coverage(folder, _):
    rows, tables = [], {name: split_table(folder, name) for name in TABLES}
    for cover in COVERS:
        shares = {
            name: 100
            * (
                ours(cover).fit(table.train, table.known).decide(table.test).status == "covered"
            ).mean()
            for name, table in tables.items()
        }
        ends = (
            f"{shares[name]:.1f}, {name}"
            for name in (pick(shares, key=shares.get) for pick in (min, max))
        )
        rows.append([f"`{cover}`", np.mean(list(shares.values())), *ends])
    publish(PAGE, "coverage", ["", "mean", "least", "most"], rows)


def hard_tables(rng):
    """Each gives training and new rows, labels for both, and the training rows' groups."""

    def cut(X, y, n_rows, groups=None):
        return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], groups

    X, y = rng.normal(size=(43_000, 6)), rng.integers(0, 2, 43_000)
    X[:, 0] += 2 * y
    titles = pd.DataFrame(X[:5000]).assign(job=[f"job {n}" for n in rng.zipf(1.4, 5000)])
    few = pd.DataFrame(X[:2000]).assign(
        **{name: rng.choice(list("abcdef"), 2000, p=SKEWED) for name in "pqr"}
    )
    words = rng.poisson(5 / np.arange(1, 1001) * (1 + y[:3000, None] * (np.arange(1000) % 7 == 0)))
    customers = np.repeat(X[:1200], 6, axis=0) + rng.normal(size=(7200, 6)) / 20
    rare = np.where(rng.random(len(y)) < 0.001, 2, y)
    apart = X + 5.0 * (rare == 2)[:, None] * [0, 1, 1, 0, 0, 0]
    new_rare = rng.normal(size=(500, 6)) + [0, 5, 5, 0, 0, 0] + 2 * y[:500, None] * np.eye(6)[0]
    return {
        "30 rows": cut(X[:2000], y[:2000], 30),
        "30 rows, with skewed text": cut(few, y[:2000], 30),
        "200 rows": cut(X[:2000], y[:2000], 200),
        "sparse word counts": cut(words, y[:3000], 1000),
        "heavy tails": cut(X[:5000] / rng.normal(size=(5000, 6)), y[:5000], 2000),
        "job titles": cut(titles, y[:5000], 2000),
        "new groups of six rows": cut(customers, y[:1200].repeat(6), 3600, np.arange(3600) // 6),
        "a class of 0.1%, alone": (apart[:20_000], rare[:20_000], new_rare, None, None),
    }


def hard(*_):
    shares = {}
    for seed in range(5):
        for name, (X, y, new, _, groups) in hard_tables(np.random.default_rng(seed)).items():
            models = (ours(cover, seed=seed).fit(X, y, groups=groups) for cover in COVERS)
            found = [100 * (each.decide(new).status == "covered").mean() for each in models]
            shares.setdefault(name, []).append(found)
    rows = [
        [
            name,
            *(
                f"{each.mean():.1f} ({each.min():.0f} to {each.max():.0f})"
                for each in np.transpose(found)
            ),
        ]
        for name, found in shares.items()
    ]
    publish(PAGE, "hard", ["table", *(f"`{cover}`" for cover in COVERS)], rows)


def speed(_, folder):
    ratios = []
    for name in SPEED_SUITE:
        train, test, known, _ = split(*read(folder, name))
        scaled_train, scaled_test = for_peers(train, test)
        forest = RandomForestClassifier(n_jobs=1, random_state=0).fit(scaled_train, known)
        search = NearestNeighbors(n_neighbors=1).fit(scaled_train)
        with threadpool_limits(1):
            replaced = seconds(forest.predict, scaled_test) + seconds(
                search.kneighbors, scaled_test
            )
        models = (ours(cover, threads=1).fit(train, known) for cover in COVERS)
        ratios.append([replaced / seconds(model.decide, test) for model in models])
    named = zip([*SPEED_SUITE, "geometric mean"], [*ratios, geometric_mean(ratios)], strict=True)
    rows = [[name, *(f"{ratio:.1f}x" for ratio in found)] for name, found in named]
    publish(PAGE, "speed", ["set", *(f"`{cover}`" for cover in COVERS)], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (spoiled, unseen, coverage, hard, speed):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part(*sys.argv[1:3])
