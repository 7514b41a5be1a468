"""The default classifier against the boosters.

Usage: python tests/benchmarks/spheres.py BUSINESS DATA KEPT [PART...]

BUSINESS and DATA are the folders of tables. The peers' fits are kept in the folder KEPT, since
CatBoost takes a quarter of an hour; their predictions are timed anew, beside ours.
"""

import gzip
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from business import PEERS, TABLES, as_peer_wants, fitted_peer, new_peer, scores, split_table
from common import SPEED_SUITE, duration, geometric_mean, ours, publish, read, seconds, split
from forest import ACCURACY_SUITE, NOISY_SUITE, SEEDS, file_size, splits
from sklearn.datasets import make_classification
from speed import COVERING, run

PAGE = "spheres.md"
PEER_READ = """import pandas, pickle, sys
rows = pandas.read_csv(sys.argv[1]); y = rows.pop("class")
rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
"""
PEER_FIT = f"""{PEER_READ}from lightgbm import LGBMClassifier
with open(sys.argv[2], "wb") as file: pickle.dump(LGBMClassifier(verbose=-1).fit(rows, y), file)"""
PEER_PREDICT = f"""{PEER_READ}with open(sys.argv[2], "rb") as file: model = pickle.load(file)
pandas.DataFrame(model.predict_proba(rows)).to_csv(sys.stdout)"""


def cpu_seconds(work, *arguments, runs=1, **options):
    times = []
    for _ in range(runs):
        started = time.process_time()
        work(*arguments, **options)
        times.append(time.process_time() - started)
    return min(times)


def measure_table(folder, kept, name, rows):
    """For us and each peer: log loss, ROC-AUC, and the CPU seconds to fit and to predict."""
    table, model = split_table(folder, name, rows), ours("spheres", threads=1)
    fit = cpu_seconds(model.fit, table.train, table.known, runs=2)
    predict = cpu_seconds(model.predict_proba, table.test, runs=7)
    figures = {"ours": (*scores(model.predict_proba(table.test), table.truth), fit, predict)}
    for peer in PEERS:
        model, fit = fitted_peer(peer, table, Path(kept, f"{name}-{rows}-{peer}.pickle"))
        test, threads = (
            as_peer_wants(peer, table.test),
            {"thread_count": 1} if peer == "CatBoost" else {},
        )
        predict = cpu_seconds(model.predict_proba, test, runs=3, **threads)
        figures[peer] = (*scores(model.predict_proba(test), table.truth), fit, predict)
    return pd.DataFrame(figures, ["loss", "auc", "fit", "predict"]).unstack()


def measure_suite(folder, kept, rows):
    found = pd.DataFrame({name: measure_table(folder, kept, name, rows) for name in TABLES}).T
    for model in ("ours", *PEERS):
        found[model, "ratio"] = (found[model, "loss"] + 0.005) / (found["CatBoost", "loss"] + 0.005)
    return found


def business(folder, _, kept):
    found = measure_suite(folder, kept, 20_000)
    rows = [
        [
            model.replace("ours", "**`spheres`**"),
            f"{geometric_mean(found[model, 'ratio']):.3f}",
            "" if model == "CatBoost" else (found[model, "ratio"] < 1).sum(),
            f"{found[model, 'auc'].mean():.2f}",
            *(duration(geometric_mean(found[model, step])) for step in ("fit", "predict")),
        ]
        for model in ("ours", *PEERS)
    ]
    publish(
        PAGE,
        "business",
        ["", "loss ratio", "tables won", "ROC-AUC", "`fit`", "`predict_proba`"],
        rows,
    )
    rows = []
    for name, got in found.iterrows():
        fastest = min(PEERS, key=lambda peer, got=got: got[peer, "predict"])
        rows.append(
            [
                name,
                *(f"{got[model, 'loss']:.4f}" for model in ("ours", "CatBoost")),
                f"{got['ours', 'ratio']:.3f}",
                f"{got['ours', 'auc'] - got['CatBoost', 'auc']:+.2f}",
                f"{got['CatBoost', 'fit'] / got['ours', 'fit']:.0f}x",
                f"{got[fastest, 'predict'] / got['ours', 'predict']:.1f}x {fastest}",
            ]
        )
    header = ["table", "log loss", "CatBoost's", "ratio", "ROC-AUC, less CatBoost's"]
    publish(
        PAGE,
        "tables",
        [*header, "`fit` against CatBoost", "`predict_proba` against the fastest"],
        rows,
    )


def small(folder, _, kept):
    rows = []
    for size in (1000, 3000):
        found = measure_suite(folder, kept, size)
        ratios, fastest = (
            found["ours", "ratio"],
            found.xs("predict", axis=1, level=1)[list(PEERS)].min(axis=1),
        )
        speed = fastest / found["ours", "predict"]
        rows.append(
            [
                f"{size:,}",
                f"{geometric_mean(ratios):.3f}",
                (ratios < 1).sum(),
                f"{ratios.max():.3f}, {ratios.idxmax()}",
                f"{geometric_mean(speed):.1f}x; at worst {speed.min():.1f}x",
            ]
        )
    publish(
        PAGE,
        "small",
        ["training rows", "loss ratio", "tables won", "worst ratio", "`predict_proba`"],
        rows,
    )


def suites(_, folder, __):
    def accuracy(cover, name, seed):
        found = [
            ours(cover, seed=seed).fit(X, y).score(new, truth)
            for X, new, y, truth in splits(folder, name)
        ]
        return 100 * np.mean(found)

    rows = []
    for title, suite in (("accuracy suite", ACCURACY_SUITE), ("noisy suite", NOISY_SUITE)):
        by_seed = [np.mean([accuracy("spheres", name, seed) for name in suite]) for seed in SEEDS]
        rows.append(
            [title, f"**{np.mean(by_seed):.2f}**", ", ".join(f"{each:.2f}" for each in by_seed)]
        )
    publish(PAGE, "suites", ["", "`spheres`", "by seed"], rows)
    rows = []
    for name in SPEED_SUITE:
        X, _, y, _ = split(*read(folder, name))
        models = ours("spheres", threads=1), new_peer("LightGBM", None)
        rows.append([name, *(cpu_seconds(model.fit, X, y, runs=2) for model in models)])
    rows.append(["geometric mean", *geometric_mean([row[1:] for row in rows])])
    rows = [[name, duration(own), f"{peer / own:.1f}x"] for name, own, peer in rows]
    publish(PAGE, "speed", ["set", "`fit`", "against LightGBM"], rows)


def large(*_):
    rows = []
    for n_rows, width, informative in (100_000, 20, 10), (1_000_000, 20, 10), (10_000, 800, 20):
        X, y = make_classification(
            n_rows + 50_000,
            width,
            n_informative=informative,
            n_clusters_per_class=4,
            random_state=0,
        )
        train, known, test, truth = X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
        models = [ours("spheres", threads=1), *(new_peer(peer, None) for peer in PEERS[1:])]
        fits = [seconds(model.fit, train, known, budget=5) for model in models]
        predictions = [seconds(model.predict_proba, test) for model in models]
        right = [100 * model.score(test, truth) for model in models]
        rows.append(
            [
                f"{n_rows:,} x {width}",
                f"{right[0]:.2f}",
                f"{max(right[1:]):.2f}",
                *(
                    f"{duration(own)}, {min(peers) / own:.1f}x"
                    for own, *peers in (fits, predictions)
                ),
                f"{fits[0] / seconds(ours('spheres', threads=2).fit, train, known, budget=5):.2f}x",
            ]
        )
    header = [
        "rows x columns",
        "accuracy",
        "the better peer's",
        "`fit`",
        "`predict_proba`",
        "two threads",
    ]
    publish(PAGE, "large", header, rows)


def latency(folder, _, kept):
    table = split_table(folder, "adult")
    row, model = table.test[:1], ours(threads=1).fit(table.train, table.known)
    peers = [
        (
            fitted_peer(peer, table, Path(kept, f"adult-20000-{peer}.pickle"))[0].predict_proba,
            as_peer_wants(peer, row),
        )
        for peer in PEERS
    ]
    own, *others = (
        min(seconds(*call) for _ in range(40)) for call in [(model.decide, row), *peers]
    )
    plain = row.astype(dict.fromkeys(row.select_dtypes("category"), "str"))
    texts = (min(seconds(call, plain) for _ in range(40)) for call in (model.decide, peers[0][0]))
    rows = [
        ["one row of a frame through `decide`, against the fastest booster", own, min(others)],
        ["the same with plain text for categories, which only CatBoost takes", *texts],
    ]
    with tempfile.TemporaryDirectory() as scratch:
        data, ours_file, peer_file = (Path(scratch, name) for name in ("adult.csv", "ours", "peer"))
        data.write_bytes(gzip.decompress(Path(folder, "adult.csv.gz").read_bytes()))
        for command, script in (
            (("fit", data, "--target", "class", "-o", ours_file), PEER_FIT),
            (("predict", ours_file, data), PEER_PREDICT),
        ):
            title = f"`covering {command[0]}`, whole and warm, against a pandas and LightGBM script"
            peer = seconds(run, sys.executable, "-c", script, data, peer_file, budget=6)
            rows.append([title, seconds(run, COVERING, *command, budget=6), peer])
    rows = [[title, duration(own), f"{peer / own:.1f}x"] for title, own, peer in rows]
    publish(PAGE, "latency", ["on adult", "time", "ratio"], rows)


def size(folder, *_):
    table = split_table(folder, "adult", 50_000)
    megabytes = file_size(ours("spheres").fit(table.train, table.known)) / 1e6
    publish(
        PAGE,
        "size",
        ["table", "model file"],
        [[f"adult, {len(table.train):,} rows", f"{megabytes:.1f} MB"]],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (business, small, suites, large, latency, size):
        if part.__name__ in sys.argv[4:] or not sys.argv[4:]:
            part(*sys.argv[1:4])
