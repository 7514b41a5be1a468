"""Both papers' tables beside ours: ``python tests/benchmarks/papers.py FOLDER``."""

import sys
from pathlib import Path

import numpy as np
from common import PAPER_TRAINING_ROWS, ours, publish, read
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from covering_core import depths_of

# Table 2: recall, rejection rate, and accuracy of HSC, of LBBR and of both.
LBBR_PAPER = {
    "hayes_roth": (86.25, 50.7, 88.57, 72.22, 80.28),
    "breast_w": (99.46, 24.85, 99.99, 96.34, 99.09),
    "glass": (100.0, 98.14, 100.0, 66.04, 66.67),
    "segmentation_210": (100.0, 100.0, np.nan, 85.0, 85.0),
    "parkinsons": (100.0, 100.0, np.nan, 76.92, 76.92),
    "ionosphere": (100.0, 95.05, 99.95, 91.67, 92.08),
    "libras": (100.0, 100.0, np.nan, 91.53, 91.53),
}


def lbbr_figures(X, y, training_rows):
    recall, covered, right, by_union = [], [], [], []
    for seed in range(20):
        train, test, known, truth = train_test_split(
            X, y, train_size=training_rows, random_state=seed
        )
        model = ours("hsc", "hsc-ensemble", "lbbr", scaling="minmax").fit(train, known)
        decisions = model.decide(test)
        recall.append(model.score(train, known))
        covered.append(decisions.status == "covered")
        right.append(decisions.prediction == truth)
        by_union.append(
            model.set_params(rejection="lbbr:combine=union").fit(train, known).score(test, truth)
        )
    covered, right = np.concatenate(covered), np.concatenate(right)
    figures = recall, ~covered, right[covered], right[~covered], right, by_union
    return [100 * np.mean(each) if len(each) else np.nan for each in figures]


def lbbr(folder):
    measured = {
        name: lbbr_figures(*read(folder, name), rows) for name, rows in PAPER_TRAINING_ROWS.items()
    }
    paper = dict(LBBR_PAPER, mean=np.nanmean(list(LBBR_PAPER.values()), axis=0))
    measured["mean"] = np.nanmean(list(measured.values()), axis=0)
    rows = [
        [
            name,
            *(
                f"{a:.1f} ({b:.1f})".replace("nan", "-")
                for a, b in zip(figures, paper[name], strict=False)
            ),
            figures[-1],
        ]
        for name, figures in measured.items()
    ]
    header = [
        "set",
        "recall",
        "rejection rate",
        "covered rows",
        "fallback rows",
        "overall",
        "overall, union",
    ]
    publish("papers.md", "lbbr", header, rows)


def rhc(folder):
    X, y = read(folder, "wine")
    rows = []
    for cover, splitter, scaling, paper in [
        ("rhc:growth=paper", None, "max", "6.68, 20.5, 97.9"),
        ("rhc:growth=paper,distance=euclidean", None, "max", "3.41, 55.5, 85.6"),
        ("rhc:reduce=true", None, "robust", "-"),
        ("rhc", None, "robust", "-"),
        ("rhc", "bagging", "robust", "-"),
    ]:
        figures = []
        for seed, (train, test) in enumerate(
            RepeatedStratifiedKFold(n_splits=10, random_state=0).split(X, y)
        ):
            model = ours(cover, splitter, scaling=scaling, seed=seed).fit(X[train], y[train])
            tree = model.model_.committee.members[0].tree
            figures.append(
                (
                    depths_of(tree.parents()).max(),
                    len(tree.counts),
                    100 * model.score(X[test], y[test]),
                )
            )
        height, nodes, accuracy = np.mean(figures, axis=0)
        rows.append(
            [f"`{cover}`", splitter or "", scaling, f"{height:.2f}", nodes, accuracy, paper]
        )
    header = [
        "cover",
        "splitter",
        "scaling",
        "height",
        "nodes",
        "accuracy",
        "paper: height, nodes, accuracy",
    ]
    publish("papers.md", "rhc", header, rows)


def consistency(folder):
    sets = [read(folder, path.stem) for path in sorted(Path(folder).glob("*.csv"))]
    rows = []
    for cover in ("hsc", "rhc"):
        wrong, per_row = 0, []
        for X, y in sets:
            model = ours(cover).fit(X, y)
            tree = model.model_.committee.members[0].tree
            wrong += (model.predict(X) != y).sum() - tree.conflicts()
            per_row.append(len(tree.counts) / len(y))
        rows.append([f"`{cover}`", len(sets), wrong, f"{max(per_row):.2f}"])
    publish(
        "papers.md",
        "consistency",
        ["cover", "sets", "training rows wrong, beyond conflicts", "most regions a row"],
        rows,
    )


if __name__ == "__main__":
    for part in (lbbr, rhc, consistency):
        part(sys.argv[1])
