"""Dask against one machine. Needs 5 GB of scratch disk.

Usage: python tests/benchmarks/cluster.py BUSINESS DATA EARLIER [PART...]

BUSINESS and DATA are the folders of tables, and EARLIER is release 0.1.0's ``covering``.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from business import scores, split_table
from common import duration, ours, publish, read, split
from distributed import Client, LocalCluster
from speed import COVERING, peak_megabytes, run

from covering_core.files.samples import spirals

PAGE = "dask.md"
WORKER_MEMORY, WORKERS, COLUMNS, FILE_ROWS = 600_000_000, 2, 40, 100_000


@contextlib.contextmanager
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "3GB"}
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster),
    ):
        yield


def flights(folder, *_):
    train, known, test, truth = split_table(folder, "flights_delay", sys.maxsize)
    order, rows = np.argsort(known, kind="stable"), []
    whole = train.iloc[order].reset_index(drop=True), pd.Series(known[order])
    with two_workers():
        pieces = [dd.from_pandas(each, npartitions=12) for each in whole]
        for title, data in ("one machine", whole), ("Dask, 12 pieces sorted by class", pieces):
            model = ours().fit(*data)
            budgeted = ours(rejection="error-budget:rate=0.1").fit(*data).decide(test)
            answered = budgeted.status != "rejected"
            rows.append(
                [
                    title,
                    f"{scores(model.predict_proba(test), truth)[0]:.4f}",
                    100 * (model.decide(test).status == "covered").mean(),
                    100 * answered.mean(),
                    100 * (budgeted.prediction != truth)[answered].mean(),
                ]
            )
    header = ["log loss", "covered, of 95 promised", "answered", "errors, of a budget of 10"]
    publish(PAGE, "flights", [f"{len(train):,} flights", *header], rows)


def accuracy(_, folder, __):
    train, test, known, truth = split(*read(folder, "letter"))
    tables = {
        "1e7 spirals": (*spirals(10_000_000, 3), *spirals(200_000, 3, seed=1)),
        "letter": (train, known, test, truth),
    }
    rows = []
    with two_workers():
        for name, (X, y, test, truth) in tables.items():
            size = len(X) // 20
            for cover in ("spheres", "hsc"):
                model = ours(cover).fit(da.from_array(X, (size, -1)), da.from_array(y, size))
                covered = 100 * (model.decide(test).status == "covered").mean()
                right = [
                    f"{100 * each.score(test, truth):.2f}"
                    for each in (ours(cover).fit(X, y), model)
                ]
                rows.append(
                    [name, f"`{cover}`", *right, len(model.model_.committee.partitions), covered]
                )
    publish(
        PAGE,
        "accuracy",
        ["table", "cover", "one machine", "Dask", "partitions", "covered on Dask"],
        rows,
    )


def larger_than_memory(_, __, earlier):
    n_files = -(-4 * WORKERS * WORKER_MEMORY // (8 * COLUMNS * FILE_ROWS))
    with tempfile.TemporaryDirectory() as scratch:
        parts, model, output = (Path(scratch, name) for name in ("parts", "model", "out.parquet"))
        parts.mkdir()
        for number in range(n_files):
            X, y = spirals(2 * FILE_ROWS + 4000, COLUMNS, seed=number)
            label = int(number >= n_files / 2)  # sorted by class
            frame = pl.DataFrame(X[y == label][:FILE_ROWS]).with_columns(y=label)
            frame.write_parquet(parts / f"{number:03}.parquet", compression="uncompressed")
        size = sum(file.stat().st_size for file in parts.iterdir())
        local = "--scheduler", "local", "--jobs", WORKERS, "--worker-memory", WORKER_MEMORY
        rows = []
        for title, covering in ("this version", COVERING), ("release 0.1.0", earlier):
            rows.append([title])
            for command in (
                ("fit", parts, "--target", "y", "-o", model),
                ("predict", model, parts, "--keep", "y", "-o", output),
            ):
                two_files = (parts / "07[45]*" if word == parts else word for word in command)
                run(covering, *two_files, *local)  # to compile
                started = time.perf_counter()
                peak = peak_megabytes(covering, *command, *local)
                rows[-1].append(f"{duration(time.perf_counter() - started)}, {peak:.0f} MB")
            is_right = pl.scan_parquet(output).select(pl.col("y") == pl.col("prediction"))
            rows[-1].append(f"{100 * is_right.mean().collect().item():.2f}")
    title = f"{n_files * FILE_ROWS:,} rows, {size / 1e9:.1f} GB"
    publish(PAGE, "memory", [title, "`fit`", "`predict`", "accuracy"], rows)


if __name__ == "__main__":
    for part in (flights, accuracy, larger_than_memory):
        if part.__name__ in sys.argv[4:] or not sys.argv[4:]:
            part(*sys.argv[1:4])
