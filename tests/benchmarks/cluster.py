"""Dask against one machine. Needs 5 GB of scratch disk.

Usage: python tests/benchmarks/cluster.py FOLDER [PART...]
"""

import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
from common import duration, ours, publish, read, split
from distributed import Client, LocalCluster
from speed import COVERING, peak_megabytes

from covering_core.files.samples import spirals

PAGE = "dask.md"
WORKER_MEMORY, WORKERS, COLUMNS, FILE_ROWS = 600_000_000, 2, 40, 100_000


def accuracy(folder):
    train, test, known, truth = split(*read(folder, "letter"))
    tables = {
        "1e7 spirals": (*spirals(10_000_000, 3), *spirals(200_000, 3, seed=1)),
        "letter": (train, known, test, truth),
    }
    rows = []
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=WORKERS, threads_per_worker=1, memory_limit="3GB"
        ) as cluster,
        Client(cluster),
    ):
        for name, (X, y, test, truth) in tables.items():
            size = len(X) // 20
            for cover in ("hsc", "sphere-forest"):
                model = ours(cover).fit(da.from_array(X, (size, -1)), da.from_array(y, size))
                covered = 100 * (model.decide(test).status == "covered").mean()
                scores = [
                    f"{100 * each.score(test, truth):.2f}"
                    for each in (ours(cover).fit(X, y), model)
                ]
                rows.append(
                    [name, f"`{cover}`", *scores, len(model.model_.committee.partitions), covered]
                )
    publish(
        PAGE,
        "accuracy",
        ["table", "cover", "one machine", "Dask", "partitions", "covered on Dask"],
        rows,
    )


def larger_than_memory(folder):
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
        local, rows = (
            ("--scheduler", "local", "--jobs", WORKERS, "--worker-memory", WORKER_MEMORY),
            [],
        )
        for command in (
            ("fit", parts, "--target", "y", "--cover", "sphere-forest", "-o", model),
            ("predict", model, parts, "--keep", "y", "-o", output),
        ):
            started = time.perf_counter()
            peak = peak_megabytes(COVERING, *command, *local)
            rows.append(
                [f"`{command[0]}`", duration(time.perf_counter() - started), f"{peak:.0f} MB"]
            )
        right = np.mean(
            pl.scan_parquet(output).select(pl.col("y") == pl.col("prediction")).collect().to_numpy()
        )
    title = f"{n_files * FILE_ROWS:,} rows, {size / 1e9:.1f} GB, {right:.1%} right"
    publish(PAGE, "memory", [title, "time", "largest process"], rows)


if __name__ == "__main__":
    for part in (larger_than_memory, accuracy):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
