"""Every speed figure. Run it on an idle machine.

Usage: python tests/benchmarks/speed.py FOLDER [PART...]
"""

import functools
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from common import (
    DOCS,
    SPEED_SUITE,
    duration,
    geometric_mean,
    ours,
    publish,
    read,
    seconds,
    split,
    timed,
    tree_peers,
)
from sklearn.tree import DecisionTreeClassifier

from covering_core import load
from covering_core.files.samples import spirals

PAGE = "speed.md"
COVERING = str(Path(sys.executable).with_name("covering"))
PEER_FIT = """import pandas, pickle, sys
from sklearn.ensemble import RandomForestClassifier as Forest
rows = pandas.read_csv(sys.argv[1]); y = rows.pop("class")
with open(sys.argv[2], "wb") as file: pickle.dump(Forest(n_jobs=-1).fit(rows, y), file)"""
PEER_PREDICT = """import pandas, pickle, sys
rows = pandas.read_csv(sys.argv[1]).drop(columns="class")
with open(sys.argv[2], "rb") as file: forest = pickle.load(file)
pandas.Series(forest.predict(rows)).to_csv(sys.stdout)"""
PEER_STREAM = """import polars, sys, xgboost
model = xgboost.Booster(model_file=sys.argv[1])
shares = model.inplace_predict(polars.read_csv(sys.argv[2]).drop("y").to_numpy())
polars.DataFrame({"prediction": (shares > 0.5) * 1, "share": shares}).write_csv(sys.argv[3])"""
MEASURE_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def clusters(n_rows, n_columns, n_classes=2):
    """Overlapping Gaussian clusters in up to 12 columns; the other columns are noise."""
    rng, useful = np.random.default_rng(0), min(n_columns, 12)
    centres = rng.normal(size=(max(16, n_classes), useful)) * 4 / useful**0.5
    cluster = rng.integers(0, len(centres), n_rows)
    X = rng.standard_normal((n_rows, n_columns))
    X[:, :useful] += centres[cluster]
    return X, cluster % n_classes


def versus(work, own, peer):
    return [work, duration(own), duration(peer), f"{peer / own:.1f}x"]


def publish_versus(marker, rows):
    publish(PAGE, marker, ["work", "ours", "peer", "ratio"], rows)


def run(*command, **environment):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | environment,
        check=True,
        capture_output=True,
        text=True,
    )


def peak_megabytes(*command):
    return int(run(sys.executable, "-c", MEASURE_MEMORY, *command).stdout) / 1000


def hsc(folder):
    from pykdtree.kdtree import KDTree

    rows, new = [], spirals(1_000_000, 3, seed=1)
    train, test, known, truth = split(*read(folder, "skin"))
    for name, (X, y), (test, truth) in [  # noqa: B020
        ("1e6 spirals", spirals(1_000_000, 3), new),
        ("1e7 spirals", spirals(10_000_000, 3), new),
        ("skin", (train, known), (test, truth)),
    ]:
        fit, predict = timed(model := ours("hsc"), X, y, test)
        tree = timed(DecisionTreeClassifier(), X, y, test)
        rows += [
            versus(f"{name}: fit, against building a pykdtree", fit, seconds(KDTree, X)),
            versus(
                f"{name}: fit, against LightGBM",
                fit,
                seconds(tree_peers()["LightGBM"].fit, X, y),
            ),
            versus(f"{name}: fit, against DecisionTree", fit, tree[0]),
            versus(
                f"{name}: predict ({model.score(test, truth):.2%} right), against DecisionTree",
                predict,
                tree[1],
            ),
            versus(f"{name}: predict, against pykdtree", predict, seconds(KDTree(X).query, test)),
        ]
    publish_versus("hsc", rows)


def papers(folder):
    times = []
    for name in SPEED_SUITE:
        train, test, known, _ = split(*read(folder, name))
        models = (
            ours("hsc", "hsc-ensemble", "lbbr"),
            tree_peers()["RandomForest"],
            ours("rhc"),
            DecisionTreeClassifier(),
        )
        times.append([timed(model, train, known, test) for model in models])
    ensemble, forest, rhc, tree = geometric_mean(times)
    publish_versus(
        "papers",
        [
            versus(
                "`hsc` + `hsc-ensemble` + `lbbr` fit, against RandomForest",
                ensemble[0],
                forest[0],
            ),
            versus("the same, predict", ensemble[1], forest[1]),
            versus("`rhc` fit, against DecisionTree", rhc[0], tree[0]),
        ],
    )


def threads(folder):
    train, test, known, _ = split(*read(folder, "letter"))
    one = [
        seconds(model.fit(train, known).predict, test[:1])
        for model in (ours(threads=1), tree_peers()["RandomForest"].set_params(n_jobs=1))
    ]
    rows = [versus("one row of letter, against RandomForest, one thread each", *one)]
    for cover, (X, y) in (("spheres", clusters(300_000, 20)), ("hsc", spirals(3_000_000, 3))):
        two, single = (timed(ours(cover, threads=threads), X, y, X) for threads in (2, 1))
        rows += [
            versus(f"`{cover}` {step}, two threads against one", *pair)
            for step, *pair in zip(("fit", "predict"), two, single, strict=True)
        ]
    publish_versus("threads", rows)


def processes(folder):
    letter, python = Path(folder, "letter.csv"), (sys.executable, "-c")
    with tempfile.TemporaryDirectory() as scratch:
        model, peer = Path(scratch, "model"), Path(scratch, "peer")
        fit, predict = (
            (COVERING, "fit", letter, "--target", "class", "-o", model),
            (COVERING, "predict", model, letter),
        )
        run(*fit), run(*predict)
        rows = [
            versus(
                "`covering fit` on letter, against a pandas and RandomForest script",
                seconds(run, *fit),
                seconds(run, *python, PEER_FIT, letter, peer),
            ),
            versus(
                "`covering predict`, the same",
                seconds(run, *predict),
                seconds(run, *python, PEER_PREDICT, letter, peer),
            ),
        ]
        publish_versus("processes", rows)
        rows, loans = [], (DOCS / "loans.csv", "--target", "outcome", "-o", peer)
        cold = functools.partial(run, NUMBA_CACHE_DIR=str(Path(scratch, "cache")))
        first = seconds(cold, COVERING, "fit", *loans)
        rows.append(["the first `fit`, of the loans", duration(first)])
        for command in "--help", "plugins":
            rows.append([f"`{command}`", duration(seconds(run, COVERING, command))])
    script = (
        "import covering_core as c, covering_core.files.samples as s\n"
        "c.CoveringClassifier('hsc').fit(*s.spirals(10**7, 3))"
    )
    rows.append(
        [
            "a process that makes 1e7 spirals and fits `hsc`",
            f"{peak_megabytes(*python, script):.0f} MB",
        ]
    )
    publish(PAGE, "commands", ["work", "cost"], rows)


def long_file(_):
    X, y = spirals(10_000_000, 3)
    frame, rows = pl.DataFrame(X.round(5), ["a", "b", "c"]).with_columns(y=y), []
    with tempfile.TemporaryDirectory() as scratch:
        model, peer, data, out = (Path(scratch, name) for name in ("m", "p.ubj", "d.csv", "out"))
        frame.head(20_000).write_csv(data)
        run(COVERING, "fit", data, "--target", "y", "-o", model)
        tree_peers()["XGBoost"].fit(X[:20_000], y[:20_000]).save_model(peer)
        frame.write_csv(data)
        for title, command in {
            "a polars and XGBoost script": (sys.executable, "-c", PEER_STREAM, peer, data, out),
            "`covering predict`": (COVERING, "predict", model, data, "-o", f"{out}.csv"),
            "the same, to Parquet": (COVERING, "predict", model, data, "-o", f"{out}.parquet"),
        }.items():
            rows.append([title, seconds(run, *command, budget=12), peak_megabytes(*command)])
    rows = [
        [work, duration(own), f"{rows[0][1] / own:.1f}x", f"{mb:.0f} MB"] for work, own, mb in rows
    ]
    publish(PAGE, "long", ["1e7 rows of CSV", "time", "ratio", "memory"], rows)


def growth(folder):
    rows = []
    for parts in (("sphere-forest",), ("hsc",), ("rhc",), ("hsc", "hsc-ensemble:width=2", "lbbr")):
        costs = []
        for n_rows in (30_000, 300_000):
            model, (X, y) = ours(*parts), spirals(n_rows, 3)
            times = timed(model, X, y, spirals(30_000, 3, seed=1)[0] * 1.05)
            tracemalloc.start()
            model.fit(X, y)
            costs.append([*times, tracemalloc.get_traced_memory()[1]])
            tracemalloc.stop()
        rows.append(
            [
                " + ".join(f"`{part}`" for part in parts),
                *(f"{ratio:.1f}x" for ratio in np.divide(costs[1], costs[0])),
            ]
        )
    publish(PAGE, "growth", ["parts", "fit time", "predict time a row", "fit memory"], rows)


def features(folder):
    rows = []
    shapes = [(1, 3, 2), (1000, 3, 2), (1000, 50, 100), (1000, 800, 2), (20_000, 50, 100)]
    for parts, large in [
        (("spheres",), [(1_000_000, 3, 2), (1_000_000, 50, 100)]),
        (("hsc",), [(1_000_000, 3, 2)]),
        (("rhc",), [(100_000, 3, 2)]),
        (("hsc", "hsc-ensemble", "lbbr"), [(1_000_000, 3, 2)]),
        (("rhc", "bagging:members=10", "abstain"), []),
    ]:
        for shape in shapes + large:
            (X, y), model = clusters(*shape), ours(*parts)
            new = X[:1000] + 0.1
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "model")
                steps = [
                    (model.fit, X, y),
                    (model.predict, new),
                    (model.decide, new),
                    (model.explain, new[:1]),
                    (model.rules, 10),
                    (model.save, path),
                    (load, path),
                ]
                times = [duration(seconds(*step, budget=0.1)) for step in steps]
            rows.append(
                [" + ".join(f"`{part}`" for part in parts), "{:,} x {}, {}".format(*shape), *times]
            )
            print(rows[-1], file=sys.stderr, flush=True)
    publish(
        PAGE,
        "features",
        [
            "parts",
            "rows x columns, classes",
            "fit",
            "predict",
            "decide",
            "explain",
            "rules",
            "save",
            "load",
        ],
        rows,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (hsc, papers, threads, processes, long_file, growth, features):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
