"""The sphere forest against its peers.

Usage: python tests/benchmarks/forest.py FOLDER [PART...]
"""

import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import (
    DOCS,
    PAPER_TRAINING_ROWS,
    SPEED_SUITE,
    THREADS,
    duration,
    for_peers,
    geometric_mean,
    ours,
    publish,
    read,
    seconds,
    split,
    timed,
    tree_peers,
)
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.svm import SVC

COVER, PAGE = "sphere-forest", "sphere-forest.md"
SEEDS = (0, 1, 2)
NOISY_SUITE = ["pima", "contraceptive", "bupa", "german", "heart", "splice"]
ACCURACY_SUITE = [
    "breast_w",
    "covertype_15k",
    "ecoli",
    "glass",
    "hayes_roth",
    "ionosphere",
    "iris",
    "letter",
    "libras",
    "magic",
    "optdigits",
    "page_blocks",
    "parkinsons",
    "satimage",
    "segmentation_2310",
    "sonar",
    "thyroid",
    "vehicle",
    "wdbc",
    "wine",
    "yeast",
]
PEERS = ["RandomForest", "ExtraTrees", "LightGBM", "XGBoost", "SVC", "k-NN"]


def splits(folder, name):
    X, y = read(folder, name)
    return [split(X, y, seed) for seed in range(5 if len(y) < 1000 else 1)]


def log_loss(shares, classes, truth):
    return -np.log(np.maximum((shares * (classes == truth[:, None])).sum(axis=1), 1e-15)).mean()


def file_size(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return Path(folder, "model").stat().st_size


def measure_split(train, test, known, truth):
    models = [ours(COVER, seed=seed).fit(train, known) for seed in SEEDS]
    figures = {
        f"seed {seed}": 100 * model.score(test, truth)
        for seed, model in zip(SEEDS, models, strict=True)
    }
    figures["ours"] = np.mean(list(figures.values()))
    figures["loss"] = np.mean([log_loss(m.predict_proba(test), m.classes_, truth) for m in models])
    figures["covered"] = 100 * np.mean([m.decide(test).status == "covered" for m in models])
    (train, test), (classes, codes) = for_peers(train, test), np.unique(known, return_inverse=True)
    peers = tree_peers() | {"SVC": SVC(), "k-NN": KNeighborsClassifier()}
    for name, peer in peers.items():
        figures[name] = 100 * (classes[peer.fit(train, codes).predict(test)] == truth).mean()
    figures["forest's loss"] = log_loss(peers["RandomForest"].predict_proba(test), classes, truth)
    figures["size"] = file_size(models[0]) / len(pickle.dumps(peers["RandomForest"]))
    return figures


def mean_of(results):
    return {key: float(np.mean([each[key] for each in results])) for key in results[0]}


def accuracy(folder):
    rows, summary, leads = [], [], {}
    for title, suite in (("accuracy suite", ACCURACY_SUITE), ("noisy suite", NOISY_SUITE)):
        sets = {
            name: mean_of([measure_split(*each) for each in splits(folder, name)]) for name in suite
        }
        mean = mean_of(list(sets.values()))
        for name, got in sets.items():
            leads[name] = got["ours"] - got["RandomForest"]
            rows.append(
                [name, *(got[key] for key in ("ours", *PEERS, "covered")), f"{got['size']:.2f}"]
            )
        summary.append(
            [
                title,
                f"**{mean['ours']:.2f}**",
                ", ".join(f"{mean[f'seed {seed}']:.2f}" for seed in SEEDS),
                *(f"{mean[peer]:.2f}" for peer in PEERS),
                f"{np.mean([max(got[peer] for peer in PEERS) for got in sets.values()]):.2f}",
                "{:.3f} ({:.3f})".format(mean["loss"], mean["forest's loss"]),
            ]
        )
    publish(
        PAGE,
        "means",
        ["", "ours", "by seed", *PEERS, "best peer for each set", "log loss (RandomForest)"],
        summary,
    )
    publish(PAGE, "sets", ["set", "ours", *PEERS, "covered", "file size"], rows)
    figure = Figure(figsize=(6.5, 6), layout="constrained")
    axes, names = figure.subplots(), sorted(leads, key=leads.get)
    axes.barh(
        names,
        [leads[n] for n in names],
        color=["#0072B2" if leads[n] > 0 else "#D55E00" for n in names],
    )
    axes.set(xlabel="accuracy of sphere-forest less a random forest's, in points")
    figure.savefig(DOCS / "images" / "accuracy.png", dpi=100)


def robustness(folder):
    def harms(train, test, known):
        rng, units = np.random.default_rng(0), np.where(np.arange(train.shape[1]) == 0, 1000, 1)
        yield train, test, known
        yield np.vstack([train, np.full(train.shape[1], 1e6)]), test, np.append(known, known[0])
        yield train * units, test * units, known
        yield *(np.where(rng.random(X.shape) < 0.1, np.nan, X) for X in (train, test)), known

    scores = []
    for name in ACCURACY_SUITE:
        train, test, known, truth = splits(folder, name)[0]
        scores.append([])
        for harmed, harmed_test, labels in harms(train, test, known):
            filled = [
                np.where(np.isnan(X), np.nanmedian(harmed, axis=0), X)
                for X in (harmed, harmed_test)
            ]
            forest = tree_peers()["RandomForest"].fit(filled[0], labels).score(filled[1], truth)
            own = np.mean(
                [
                    ours(COVER, seed=seed).fit(harmed, labels).score(harmed_test, truth)
                    for seed in SEEDS
                ]
            )
            scores[-1].append((own, forest))
    means = 100 * np.mean(scores, axis=0)
    titles = ["one row of 1e6 in every column", "one column times 1,000", "10% of cells missing"]
    rows = [
        [title, *(f"{lost:z.2f}" for lost in means[0] - harmed)]
        for title, harmed in zip(titles, means[1:], strict=True)
    ]
    publish(
        PAGE, "robustness", ["harm", "points that we lose", "points that RandomForest loses"], rows
    )


def papers(folder):
    seven = []
    for name, size in PAPER_TRAINING_ROWS.items():
        for seed in range(20):
            train, test, known, truth = train_test_split(
                *read(folder, name), train_size=size, random_state=seed
            )
            seven.append(ours(COVER, seed=seed).fit(train, known).score(test, truth))
    folds = RepeatedStratifiedKFold(n_splits=10, random_state=0)
    wine = [
        cross_val_score(ours(COVER, seed=seed), *read(folder, "wine"), cv=folds) for seed in SEEDS
    ]
    rows = [
        ["the LBBR paper's seven sets, 20 splits each", 100 * np.mean(seven), 84.5],
        ["wine, 10 x 10-fold", 100 * np.mean(wine), 97.9],
    ]
    publish(PAGE, "papers", ["data", "ours", "paper"], rows)


def one_thread(folder):
    tables = {name: read(folder, name) for name in ("magic", "optdigits", "satimage")}
    for n_classes in 2, 10:
        tables[f"generated, {n_classes} classes"] = make_classification(
            8000, 20, n_informative=10, n_classes=n_classes, random_state=0
        )
    rows = []
    for name, (X, y) in tables.items():
        some = np.random.default_rng(0).permutation(len(y))[:8000]
        train, test, known, _ = split(X[some], y[some])
        models = {peer: model.set_params(n_jobs=1) for peer, model in tree_peers().items()}
        times = {
            title: seconds(model.fit(train, known).predict, test)
            for title, model in (models | {"ours": ours(COVER, threads=1)}).items()
        }
        fastest = min(models, key=times.get)
        ratio = f"{times[fastest] / times['ours']:.1f}x {fastest}"
        rows.append([name, len(set(y)), duration(times["ours"]), ratio])
    publish(PAGE, "one", ["set", "classes", "predict", "against the fastest"], rows)


def speed(folder):
    rows, ratios = [], []
    for name in SPEED_SUITE:
        train, test, known, _ = split(*read(folder, name))
        scaled_train, scaled_test = for_peers(train, test)
        peers = {
            peer: timed(model, scaled_train, known, scaled_test)
            for peer, model in tree_peers().items()
        }
        search = NearestNeighbors(n_neighbors=1, n_jobs=THREADS).fit(scaled_train)
        replaced = peers["RandomForest"][1] + seconds(search.kneighbors, scaled_test)
        model = ours(COVER)
        own = [*timed(model, train, known, test), seconds(model.decide, test)]
        fastest = [min(peers, key=lambda peer, step=step: peers[peer][step]) for step in (0, 1)]
        ratios.append(np.divide([peers[fastest[0]][0], peers[fastest[1]][1], replaced], own))
        against = [f" {peer}" for peer in fastest] + [""]
        rows.append(
            [
                name,
                *(
                    f"{duration(t)}, {r:.1f}x{p}"
                    for t, r, p in zip(own, ratios[-1], against, strict=True)
                ),
            ]
        )
    rows.append(["geometric mean", *(f"**{ratio:.1f}x**" for ratio in geometric_mean(ratios))])
    publish(PAGE, "speed", ["set", "fit", "predict", "decide"], rows)
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(SPEED_SUITE))
    for at, (step, colour) in enumerate(
        {"fit": "#0072B2", "predict": "#E69F00", "decide": "#009E73"}.items()
    ):
        axes.bar(places + (at - 1) * 0.27, np.array(ratios)[:, at], 0.27, label=step, color=colour)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xticks=places, xticklabels=SPEED_SUITE, ylabel="times as fast as the fastest peer")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (accuracy, robustness, papers, speed, one_thread):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
