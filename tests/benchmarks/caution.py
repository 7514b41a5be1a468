"""Knowing when not to answer: novelty and coverage.

Usage: python tests/benchmarks/caution.py BUSINESS DATA [PART...]
"""

import sys
import warnings

import numpy as np
import spoiling
from business import TABLES, read_table, split_table
from common import SPEED_SUITE, for_peers, geometric_mean, ours, publish, read, seconds, split
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

PAGE = "novelty.md"
COVERS = ("spheres", "sphere-forest")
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
    for part in (spoiled, unseen, coverage, speed):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part(*sys.argv[1:3])
