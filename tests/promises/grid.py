"""Random kinds of table, and how a model of each keeps its promises on new rows of that kind."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from covering_core import CoveringClassifier, DataWarning

COVERAGE, LEVEL, NEW_ROWS = 0.95, 0.9, 20_000
# Each size at which a fit changes its ways has a neighbour here on either side.
SMALL = (30, 45, 70, 120, 250, 499, 701, 1000, 1999, 2999, 3001)
MEDIUM = (3999, 5001, 8193, 12_001, 19_999, 20_001, 32_769, 49_999, 50_001)
LARGE = (100_001, 199_999, 200_000, 500_000, 1_000_000)
CHOICES = {
    "classes": (2, 2, 2, 3, 8, 9, 17, 32, 33, 200),
    "balance": ("even", "even", "a rare class"),
    "labels": ("clean", "noisy", "noisy", "pure noise"),
    "columns": ("normal", "discrete", "sparse", "heavy-tailed", "many-valued text"),
    "rows": ("independent", "copied", "oversampled", "grouped", "weighted", "in time"),
    "cover": ("spheres", "spheres", "sphere-forest"),
    "engine": ("one machine",) * 5 + ("Dask",),
    "rate": (0.02, 0.05, 0.1, 0.2),
}


class Kind(NamedTuple):
    seed: int
    size: int
    classes: int = 2
    balance: str = "even"
    labels: str = "noisy"
    columns: str = "normal"
    rows: str = "independent"
    cover: str = "spheres"
    engine: str = "one machine"
    rate: float = 0.1


class Outcome(NamedTuple):
    covered: float
    in_set: float
    """NaN where the label alone is right more often than the level."""
    broke_budget: bool
    answered: float
    loss_over_prior: float
    rarest_over_rate: float
    """The rarest class's mean probability over its share of training; NaN if it has few rows."""


def drawn(seed, sizes):
    rng = np.random.default_rng([seed, 0])
    kind = Kind(seed, int(rng.choice(sizes)), *(rng.choice(v).item() for v in CHOICES.values()))
    most = min(kind.size // 10, 2_000_000 // kind.size)
    return kind._replace(
        classes=max(each for each in CHOICES["classes"] if each <= min(kind.classes, most)),
        engine=kind.engine if kind.size >= 250 else "one machine",
    )


class Population:
    """Rows of one kind, with their labels and whatever else a fit is told of them."""

    def __init__(self, kind):
        self.kind, self.rng = kind, np.random.default_rng([kind.seed, 1])
        self.width = 60 if kind.columns == "sparse" else int(self.rng.choice([3, 6, 12]))
        strength = {"clean": 12, "noisy": 1.5, "pure noise": 0}[kind.labels]
        self.slopes = self.rng.normal(size=(self.width + 1, kind.classes))
        self.slopes *= strength / np.sqrt(self.width + 1)
        self.shops = self.rng.normal(size=2000)
        self.group_rows = min(int(self.rng.choice([3, 10, 100])), max(2, kind.size // 30))
        self.copies = self.rng.choice([1.3, 1.9, 3])
        self.kept = np.ones(kind.classes)
        if kind.balance == "a rare class":
            self.kept[-1] = min(0.5, 40 * kind.classes / kind.size)
        self.favour = np.ones(kind.classes)
        if kind.rows == "oversampled":
            self.kept[-1], self.favour[-1] = min(self.kept[-1], 0.3), 8

    def draw(self, n_rows, first_day=0):
        kind, rng = self.kind, self.rng
        n_made = int(n_rows / (self.kept.mean() if kind.classes == 2 else 0.5) * 1.2) + 50
        Z, run = rng.normal(size=(n_made, self.width)), np.arange(n_made) // self.group_rows
        luck = rng.gumbel(size=(n_made, kind.classes)).astype(np.float32)
        if kind.rows == "grouped":
            Z, luck = (
                Z[run] + 0.3 * Z[::-1],
                np.where(rng.random((n_made, 1)) < 0.7, luck[run], luck),
            )
        days = first_day + np.arange(n_made) * 720 // n_made
        if kind.rows == "in time":
            Z += 0.3 * rng.normal(size=(720, self.width))[(days - first_day) // 3]
        shop = (rng.zipf(1.3, n_made) - 1) % len(self.shops)
        by_shop = self.shops[shop] * (kind.columns == "many-valued text")
        X = self._as_columns(Z)
        signal = np.sign(X) * 4 if kind.columns == "sparse" else Z
        y = (np.c_[signal, by_shop] @ self.slopes + luck).argmax(axis=1)
        rows = np.flatnonzero(rng.random(n_made) < self.kept[y])
        rows = np.sort(rng.permutation(rows)[:n_rows]) if kind.rows != "grouped" else rows[:n_rows]
        frame, facts = pd.DataFrame(X[rows]).add_prefix("x"), {}
        if kind.columns == "many-valued text":
            frame["shop"] = np.char.add("shop ", shop[rows].astype(str))
        if kind.rows == "in time":
            frame["day"] = facts["time"] = days[rows]
        if kind.rows == "grouped":
            facts["groups"] = run[rows]
        if kind.rows == "weighted":
            facts["sample_weight"] = np.exp(0.7 * Z[rows, 0].clip(-2, 2) + y[rows] % 2)
        return frame, y[rows], facts

    def _as_columns(self, Z):
        if self.kind.columns == "discrete":
            return np.rint(Z).clip(-1, 2)
        if self.kind.columns == "sparse":
            return np.where(Z > 1.9, np.rint(Z**3), 0)
        return np.sinh(3 * Z) if self.kind.columns == "heavy-tailed" else Z

    def training(self):
        kind, size = self.kind, self.kind.size
        if kind.rows == "copied":
            X, y, facts = self.draw(max(30, int(size / self.copies)))
            rows = self.rng.permutation(np.resize(np.arange(len(y)), int(len(y) * self.copies)))
        else:
            X, y, facts = self.draw(size)
            rows = np.arange(len(y)).repeat(self.rng.poisson(self.favour[y] - 1) + 1)
        return X.iloc[rows].reset_index(drop=True), y[rows], facts

    def new(self):
        """Rows, their labels, and the weights by which they are like the training rows."""
        X, y, facts = self.draw(NEW_ROWS * (5 if self.group_rows == 100 else 1), first_day=720)
        return X, y, facts.get("sample_weight", 1) * self.favour[y]


def tried(kind):
    population = Population(kind)
    (X, y, facts), (new, truth, weights) = population.training(), population.new()
    prior = np.bincount(y, facts.get("sample_weight"), kind.classes)
    prior, sizes = prior / prior.sum(), np.bincount(y, minlength=kind.classes)
    if kind.engine == "Dask":
        import dask.dataframe as dd

        X = dd.from_pandas(X, npartitions=3)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        plain, budget = (
            CoveringClassifier(kind.cover, None, rejection, random_state=kind.seed).fit(
                X, y, **facts
            )
            for rejection in ("nearest-cover", f"error-budget:rate={kind.rate}")
        )
    known = sizes[truth] > 0  # no promise can be made of a class that training lacked
    new, truth, weights = new[known], truth[known], weights[known]
    own = np.arange(len(truth)), np.searchsorted(plain.classes_, truth)
    shares, decisions, answers = plain.predict_proba(new), plain.decide(new), budget.predict(new)

    def mean(values):
        return float(np.average(values, weights=weights))

    rarest = plain.classes_[prior[plain.classes_].argmin()]
    rarest_mean = mean(shares[:, np.searchsorted(plain.classes_, rarest)])
    is_hard = mean(decisions.prediction == truth) < LEVEL
    return Outcome(
        covered=mean(decisions.status == "covered"),
        in_set=mean(plain.predict_set(new, LEVEL)[own]) if is_hard else np.nan,
        broke_budget=mean((answers >= 0) & (answers != truth)) > kind.rate * mean(answers >= 0),
        answered=mean(answers >= 0),
        loss_over_prior=mean(np.log(shares[own])) / min(mean(np.log(prior[truth])), -1e-9),
        rarest_over_rate=rarest_mean / prior[rarest] if sizes[rarest] >= 20 else np.nan,
    )


def table_of(kinds, run=map):
    """A row for each kind, with its outcome."""
    return pd.DataFrame(kinds).join(pd.DataFrame(list(run(tried, kinds))))
