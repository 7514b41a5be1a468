"""What the benchmarks share: data, peers, timing, and writing figures into the docs."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from covering_core import CoveringClassifier

DOCS = Path(__file__).parents[2] / "docs"
THREADS = len(os.sched_getaffinity(0))
SPEED_SUITE = ["letter", "magic", "satimage", "covertype_15k", "optdigits", "shuttle"]
PAPER_TRAINING_ROWS = {
    "hayes_roth": 80,
    "breast_w": 369,
    "glass": 151,
    "segmentation_210": 150,
    "parkinsons": 130,
    "ionosphere": 250,
    "libras": 300,
}


def read(folder, name):
    """A set's features (a frame if some are text) and class codes."""
    frame = pd.read_csv(Path(folder) / f"{name}.csv")
    y = np.unique(frame.pop("class"), return_inverse=True)[1]
    numeric = all(dtype.kind in "if" for dtype in frame.dtypes)
    return np.ascontiguousarray(frame.to_numpy(float)) if numeric else frame, y


def split(X, y, seed=0):
    return train_test_split(X, y, test_size=0.3, random_state=seed)


def for_peers(train, test):
    """One-hot, median-filled and min-max scaled."""
    train = pd.get_dummies(pd.DataFrame(train))
    test = pd.get_dummies(pd.DataFrame(test)).reindex(columns=train.columns, fill_value=0)
    prepare = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler())
    return prepare.fit_transform(train.to_numpy(float)), prepare.transform(test.to_numpy(float))


def ours(*parts, seed=0, threads=THREADS, **options):
    return CoveringClassifier(*parts, n_jobs=threads, random_state=seed, **options)


def tree_peers(seed=0):
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from xgboost import XGBClassifier

    settings = {"n_jobs": THREADS, "random_state": seed}
    return {
        "RandomForest": RandomForestClassifier(**settings),
        "ExtraTrees": ExtraTreesClassifier(**settings),
        "LightGBM": LGBMClassifier(verbose=-1, **settings),
        "XGBoost": XGBClassifier(**settings),
    }


def seconds(work, *arguments, budget=3.0):
    """The best of five runs, or of as many as start within the budget of seconds."""
    times = []
    while len(times) < 5 and sum(times) < budget:
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def timed(model, train, y, test):
    """Seconds to fit and to predict."""
    time.sleep(0.05)  # for the last peer's spinning threads to go idle
    return np.array([seconds(model.fit, train, y), seconds(model.predict, test)])


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean(axis=0))


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def publish(page, marker, header, rows):
    """Print a table, and put it between the ``<!-- marker -->`` lines of a docs page."""

    def line(cells):
        return (
            "| " + " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells) + " |"
        )

    table = "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
    print(table, end="\n\n", flush=True)
    path, mark = DOCS / page, f"<!-- {marker} -->"
    text, found = re.subn(
        f"(?s){mark}.*?{mark}", lambda _: f"{mark}\n{table}\n{mark}", path.read_text()
    )
    assert found == 1, f"{page} needs two {mark} lines"
    path.write_text(text)
