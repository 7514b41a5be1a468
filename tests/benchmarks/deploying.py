"""Exported files against the library, and one decision against the boosters'.

Usage: python tests/benchmarks/deploying.py BUSINESS KEPT [PART...]
"""

import itertools
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import spoiling
from business import PEERS, TABLES, as_peer_wants, fitted_peer, new_peer, split_table
from common import geometric_mean, ours, publish, seconds
from threadpoolctl import threadpool_limits

from covering_core.exporting import agreement, columns_of
from covering_onnx import Onnx

ROWS, PEER_ROWS = 5000, 2000
FIRST_DECISION = """
import pickle, sys, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, pickle.load(open(sys.argv[2], "rb")))
"""


def session_of(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options)


def alike(folder, _):
    rows, rng = [], np.random.default_rng(0)
    for cover, n_rows in ("spheres", None), ("sphere-forest", None), ("rhc", 3000):
        found, sizes = [], []
        for name in TABLES:
            train, known, test, _ = split_table(folder, name)
            clf = ours(cover, rejection="least-cost").fit(train[:n_rows], known[:n_rows])
            parts = [test[:ROWS]]
            if name in spoiling.TABLES:
                parts += [spoiling.spoiled(train, test[:1000], way, rng) for way in spoiling.WAYS]
            table, content = clf._table(pd.concat(parts)), Onnx().write(clf.describe())
            found.append(100 * agreement(clf.model_, table, Onnx().run(content, columns_of(table))))
            sizes.append(len(content) / 1e6)
            print(cover, name, found[-1].mean(), sizes[-1], flush=True)
        shares = np.concatenate(found).mean(), min(each.mean() for each in found)
        rows.append(
            [f"`{cover}`", *(f"{each:.2f}" for each in shares), np.median(sizes), max(sizes)]
        )
    header = ["cover", "rows alike, %", "worst table, %", "median file, MB", "largest, MB"]
    publish("deploying.md", "alike", header, rows)


def median_seconds(works):
    """Taken in turns, so that a slow moment of the machine falls on all alike."""
    times = np.empty((5, len(works), 40))
    for turn, (at, work), repeat in itertools.product(range(5), enumerate(works), range(40)):
        started = time.perf_counter()
        work(40 * turn + repeat)
        times[turn, at, repeat] = time.perf_counter() - started
    return np.median(times, axis=(0, 2))


def one_row(clf, session, split, peers):
    """The fastest peer, ONNX Runtime, and the library from a dict."""
    test, columns = split.test[:200], columns_of(clf._table(split.test[:200]))
    records = test.astype(object).where(test.notna(), None).to_dict("records")
    inputs = [{name: cells[at : at + 1] for name, cells in columns.items()} for at in range(200)]

    def asking(name, peer):
        frames = [as_peer_wants(name, test[at : at + 1]) for at in range(200)]
        options = {"thread_count": 1} if name == "CatBoost" else {}
        return lambda at: peer.predict_proba(frames[at], **options)

    own = [lambda at: session.run(None, inputs[at]), lambda at: clf.decide(records[at])]
    *theirs, exported, library = median_seconds([*map(asking, PEERS, peers), *own])
    return min(theirs), exported, library


def peers_files(split):
    """LightGBM's and XGBoost's own files, which take only numbers, and the test rows as such."""
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    def numbers(frame):
        codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
        return frame.assign(**codes).to_numpy(np.float32)

    types = [("X", FloatTensorType([None, split.train.shape[1]]))]
    light, extreme = (new_peer(n, None).fit(numbers(split.train), split.known) for n in PEERS[1:])
    files = (
        onnxmltools.convert_lightgbm(light, initial_types=types, zipmap=False),
        onnxmltools.convert_xgboost(extreme, initial_types=types),
    )
    return [each.SerializeToString() for each in files], {"X": numbers(split.test[:ROWS])}


def speed(folder, kept):
    singles, batches = [], []
    for name in TABLES:
        split = split_table(folder, name)
        clf = ours(threads=1).fit(split.train, split.known)
        session, few = (
            session_of(Onnx().write(clf.describe())),
            split_table(folder, name, PEER_ROWS),
        )
        peers = [
            fitted_peer(p, few, Path(kept, f"{name}-{PEER_ROWS}-{p}.pickle"))[0] for p in PEERS
        ]
        singles.append(one_row(clf, session, split, peers))
        files, rows = peers_files(split)
        times = [seconds(session.run, None, columns_of(clf._table(split.test[:ROWS])), budget=1)]
        times += [seconds(session_of(each).run, None, rows, budget=1) for each in files]
        batches.append(np.array([*times, seconds(clf.decide, split.test[:ROWS])]) / len(rows["X"]))
        print(name, np.round(1e6 * np.r_[singles[-1], batches[-1]], 1), flush=True)
    titles = "the fastest booster, from a frame", "ONNX Runtime", "`decide`, from a dict"
    rows = [
        [title, f"{1e6 * geometric_mean(own):.0f} µs"]
        + [
            f"{each(np.transpose(singles)[0] / own):.1f}x"
            for each in (geometric_mean, np.median, min)
        ]
        for title, own in zip(titles, np.transpose(singles), strict=True)
    ]
    publish(
        "deploying.md", "one-row", ["one row", "time", "ratio", "median table", "worst table"], rows
    )
    header = ["batches", "our ONNX file", "LightGBM's", "XGBoost's", "`decide`, from a frame"]
    publish("deploying.md", "batches", header, [["µs a row", *1e6 * geometric_mean(batches)]])


def start(folder, _):
    train, known, test, _ = split_table(folder, "adult")
    clf = ours().fit(train, known)
    with tempfile.TemporaryDirectory() as scratch:
        clf.export(file := Path(scratch, "adult.onnx"))
        (row := Path(scratch, "row")).write_bytes(pickle.dumps(columns_of(clf._table(test[:1]))))
        taken = seconds(subprocess.check_call, [sys.executable, "-c", FIRST_DECISION, file, row])
        row = ["adult", f"{file.stat().st_size / 1e6:.1f} MB", f"{taken:.2f} s"]
    publish("deploying.md", "start", ["", "file", "a process that decides one row"], [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in alike, speed, start:
            if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
                part(*sys.argv[1:3])
