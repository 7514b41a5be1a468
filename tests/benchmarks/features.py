"""Every feature of the default model, on a table with text, gaps and dates, at two sizes.

Usage: python tests/benchmarks/features.py [PART...]
"""

import functools
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import duration, ours, publish, seconds
from speed import COVERING, PAGE, peak_megabytes

from covering_core import load

SIZES = 30_000, 300_000


def orders(n_rows, seed=0):
    """Eight numbers with gaps, three text columns and two of dates; and three classes."""
    rng = np.random.default_rng(seed)
    numbers, days = rng.normal(size=(n_rows, 8)), rng.integers(0, 1000, n_rows)
    codes = {
        "channel": rng.integers(0, 4, n_rows),
        "city": rng.zipf(1.3, n_rows) % 300,
        "customer": rng.integers(0, n_rows // 10, n_rows),
    }
    risk = numbers[:, 0] * numbers[:, 1] + numbers[:, 2] + np.sin(codes["city"]) + (days % 7 > 4)
    risk += codes["channel"] / 2 + rng.logistic(size=n_rows) / 2
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    ordered = np.datetime64("2021-01-01") + days
    paid = ordered + rng.integers(0, 10**6, n_rows).astype("m8[s]")
    frame = pd.DataFrame(np.exp(numbers).round(3)).add_prefix("amount_")
    text = {name: np.char.add(name, each.astype(str)) for name, each in codes.items()}
    labels = np.array(["kept", "returned", "lost"])[np.digitize(risk, [2, 5.5])]
    return frame.assign(**text, ordered=ordered.astype(str), paid=paid.astype(str)), labels


def publish_growth(marker, title, costs):
    """``costs`` has, for each step and size, its seconds and its memory."""
    rows = [
        [step, duration(few), duration(many), f"{many / few:.1f}x", f"{more / less:.1f}x"]
        for step, ((few, less), (many, more)) in costs.items()
    ]
    publish(PAGE, marker, [title, *(f"{n:,} rows" for n in SIZES), "time", "memory"], rows)


def library_steps(n_rows, path):
    (X, y), (new, truth), model = orders(n_rows), orders(n_rows, seed=1), ours()
    budgeted = ours(rejection="error-budget:rate=0.05", class_weight="balanced")
    return {
        "`fit`": (model.fit, X, y),
        "`fit` with weights and groups": (ours().fit, X, y, np.arange(n_rows) % 3, X["customer"]),
        "`fit` with a budget and class weights": (budgeted.fit, X, y),
        "`predict_proba`": (model.predict_proba, new),
        "`decide`": (model.decide, new),
        "`decide` with a budget": (budgeted.decide, new),
        "`predict_set`": (model.predict_set, new),
        "`drift`": (model.drift, new),
        "`explain`, of a thousandth of the rows": (model.explain, new[: n_rows // 1000]),
        "`report`": (model.report, new, truth),
        "`save`": (model.save, path),
        "`load`": (load, path),
    }


def library():
    costs = {}
    for n_rows in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            for step, (work, *arguments) in library_steps(n_rows, Path(scratch, "model")).items():
                tracemalloc.start()
                work(*arguments)
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                costs.setdefault(step, []).append((seconds(work, *arguments, budget=1), peak))
    publish_growth("library", "in the library", costs)


def commands():
    costs = {}
    for n_rows in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            names = "old.csv", "new.csv", "model", "out"
            files = {name.removesuffix(".csv"): Path(scratch, name) for name in names}
            for seed, name in enumerate(("old", "new")):
                X, y = orders(n_rows, seed)
                X.assign(y=y).to_csv(files[name], index=False)
            for step, command in {
                "fit": "{old} --target y -o {model}",
                "predict": "{model} {new}",
                "predict --proba --sets 0.9": "{model} {new}",
                "predict --why": "{model} {new}",
                "drift": "{model} {new}",
                "explain --row 9": "{model} {new}",
                "rules --sql": "{model}",
                "info": "{model}",
                "plot": "{model} {new} -o {out}.png",
                "report": "{model} {new} -o {out}.html",
                "evaluate --folds 5": "{old} --target y",
                "evaluate --folds 5 --time ordered": "{old} --target y",
            }.items():
                words = [word.format(**files) for word in f"{step} {command}".split()]
                run, started = functools.partial(peak_megabytes, COVERING), time.perf_counter()
                peak = run(*words)
                first = time.perf_counter() - started
                best = min(first, seconds(run, *words, budget=1)) if first < 5 else first
                costs.setdefault(f"`{step}`", []).append((best, peak))
    publish_growth("cli", "as a warm process", costs)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (library, commands):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
