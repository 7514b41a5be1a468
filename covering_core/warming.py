"""Compiling every kernel, by using every installed part on made-up tables of every sort."""

import contextlib
import functools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from covering_core.estimator import CoveringClassifier, load
from covering_core.parts.registry import registry
from covering_core.support.arrays import Array
from covering_core.support.errors import CoveringError, OptionError, PluginError
from covering_core.support.messages import no_notices
from covering_core.support.threads import Progress

_SIZES = (60, 2), (3000, 2), (3000, 5), (3000, 40)
"""Rows and classes. Covers choose their kernels by both."""
_MANY_ROWS = 100_000
_CHOSEN = ("cover", "splitter", "rejection")


def warm_up(progress: Progress) -> Iterator[str]:
    """Yields a sentence on each part that failed."""
    jobs = list(_jobs())
    for done, job in enumerate(jobs):
        progress(done / len(jobs))
        try:
            with no_notices(), warnings.catch_warnings(action="ignore"):
                job()
        except PluginError as error:
            yield f"Some kernels may be missing, as {error}"
        except CoveringError:
            continue  # a part may refuse a table, and then needs no kernel for it


def _jobs() -> Iterator[Callable[[], None]]:
    for part in (entry.part for entry in registry().entries):
        for options in (part.quick, *part.variants) if part.kind in _CHOSEN else ():
            chosen: Any = {part.kind: f"{part.name}:{options}"}
            for size in _SIZES if part.kind == "cover" else _SIZES[:1]:
                yield functools.partial(_use, *_cells(*size), **chosen)
                yield functools.partial(_use, *_numbers(*size), **chosen)
            if part.kind == "cover":
                yield functools.partial(_use, *_numbers(_MANY_ROWS, 2), **chosen)
    X, y = _numbers(*_SIZES[1])
    yield functools.partial(_use, X, y, {"sample_weight": 1 + X[:, 1] ** 2}, monotone={0: 1})
    yield functools.partial(_use, X, y, {"groups": np.arange(len(y)) // 3, "time": X[:, 0]})
    yield functools.partial(_use, np.asfortranarray(X.round(), np.float32), y)
    for n_classes in 2, 5:
        rows = np.arange(2000)
        cells = np.r_[rows % n_classes, 9 + rows % 50, 99 + rows]
        wide = scipy.sparse.csr_matrix((np.ones(len(cells)), (np.tile(rows, 3), cells)))
        yield functools.partial(_use, wide, rows % n_classes)


def _numbers(n_rows: int, n_classes: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    angles = np.arctan2(X[:, 0], X[:, 1]) / np.pi + rng.normal(0, n_rows**-0.5, n_rows)
    return X, (n_classes * (angles + 2)).astype(np.intp) % n_classes


def _cells(n_rows: int, n_classes: int) -> tuple[dict[str, Any], Array]:
    """With gaps, dates, categories, prose, and two columns that matter only together."""
    (X, y), rng = _numbers(n_rows, n_classes), np.random.default_rng(1)
    till, shift = rng.integers(0, 12, (2, n_rows))
    y = np.where(rng.random((12, 12))[till, shift] < 0.3, 0, y)
    words = np.c_[np.where(X[:, 2] > 1, y, 99), rng.integers(0, 60, (n_rows, 6))].tolist()
    columns = {
        "x": X[:, 0],
        "gappy": np.where(X[:, 2] < -1, np.nan, X[:, 1]),
        "day": np.datetime64("2024-01-01") + rng.integers(0, 900, n_rows),
        "few": np.char.add("v", (till % 3).astype(str)),
        "many": np.char.add("v", till.astype(str)),
        "shift": shift,
        "prose": [" ".join(f"word{each}" for each in row) for row in words],
    }
    return columns, y


def _use(X: Any, y: Array, facts: dict[str, Array] | None = None, **options: Any) -> None:
    """All that a user does with a model, as fitted and as loaded."""
    fitted = CoveringClassifier(**options, random_state=0).fit(X, y, **facts or {})
    with tempfile.TemporaryDirectory() as folder:
        fitted.save(path := Path(folder, "model"))
        loaded = load(path)
    for clf, count in (fitted, 1), (loaded, 3), (loaded, 2500):
        if isinstance(X, dict):
            rows: Any = {name: cells[:count] for name, cells in X.items()}
            rows["x"] = rows["x"] + 9 * (np.arange(len(rows["x"])) % 2)
        else:
            rows = X[:count] * (1 + count % 2 * 8)
        for answer in clf.predict, clf.predict_proba, clf.decide, clf.drift:
            answer(rows)
        if count == 3:
            clf.explain(rows), clf.rules(), clf.report(rows, y[:count]), clf.feature_importances_
    with contextlib.suppress(OptionError):
        loaded.consistent_subset()
