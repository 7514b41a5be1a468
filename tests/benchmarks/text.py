"""Free text, many classes and sparse input, beside their peers, on one thread each.

Usage: python tests/benchmarks/text.py TEXT [suite | classes | sizes]...
"""

import functools
import pickle
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from business import new_peer, split_table
from common import duration, geometric_mean, ours, publish, seconds
from scipy import sparse
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

PROSE = {
    "airbnb_nyc_room_type": ["name"],
    "womens_clothing": ["Title", "Review Text"],
    "pricerunner_category": ["product_title"],
    "sms_spam": ["message"],
    "videogame_genre": ["Name"],
    "open_payments": None,
    "banking77": None,
    "clinc150": None,
}
"""The columns that the peers are told are text; or all."""


def plain(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))


def baseline(table, prose):
    """The test rows' probabilities by TF-IDF and an SVM, tuned on a held-out fifth."""
    texts = list(table.train.select_dtypes("str"))
    train, test = (each.fillna(dict.fromkeys(texts, "")) for each in (table.train, table.test))
    terms = {"ngram_range": (1, 2)}, {"ngram_range": (3, 5), "analyzer": "char_wb"}
    columns = make_column_transformer(
        *((TfidfVectorizer(sublinear_tf=True, **each), name) for name in prose for each in terms),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in texts if name not in prose]),
        (
            make_pipeline(SimpleImputer(strategy="median"), QuantileTransformer(random_state=0)),
            [name for name in train if name not in texts],
        ),
    )

    def margins(c, X, y, new):
        found = LinearSVC(C=c, random_state=0).fit(X, y).decision_function(new)
        return found if found.ndim == 2 else np.c_[0 * found, found]

    X = columns.fit_transform(train)
    part, held, y, truth = train_test_split(
        X, table.known, test_size=0.2, random_state=0, stratify=table.known
    )
    _, c, factor = min(
        (log_loss(softmax(factor * found, axis=1), truth), c, factor)
        for c in (0.1, 0.5)
        for found in [margins(c, part, y, held)]
        for factor in np.geomspace(1, 10, 25)
    )
    return softmax(factor * margins(c, X, table.known, columns.transform(test)), axis=1)


def log_loss(shares, truth):
    return -np.log(np.maximum(shares[np.arange(len(truth)), truth], 1e-15)).mean()


def fasttext_seconds(table, prose):
    """To fit and to predict, from text that is already joined and in lower case."""
    import fasttext

    train, test = (
        [" ".join(" ".join(row).lower().split()) for row in each[prose].fillna("").to_numpy()]
        for each in (table.train, table.test)
    )
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"__label__{y} {x}\n" for y, x in zip(table.known, train, strict=True))
        file.flush()
        settings = {"epoch": 25, "lr": 0.5, "wordNgrams": 2, "dim": 50, "thread": 1, "verbose": 0}
        model = (fit := functools.partial(fasttext.train_supervised, file.name, **settings))()
        return seconds(fit), seconds(model.predict, test, -1)


def megabytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.covering"))
        return path.stat().st_size / 1e6


def suite(folder):
    found = {}
    for name, prose in PROSE.items():
        table = split_table(folder, name)
        table = table._replace(train=plain(table.train), test=plain(table.test))
        model = ours(threads=1).fit(table.train, table.known)
        shares, peers = model.predict_proba(table.test), baseline(table, prose or list(table.train))
        times = (
            seconds(model.fit, table.train, table.known),
            seconds(model.predict_proba, table.test),
        )
        found[name] = (
            *(log_loss(each, table.truth) for each in (shares, peers)),
            *times,
            *np.divide(fasttext_seconds(table, prose or list(table.train)), times),
            megabytes(model),
            *(100 * (each.argmax(axis=1) == table.truth).mean() for each in (shares, peers)),
        )
    figures = np.array(list(found.values()))
    found["**mean**"] = *geometric_mean(figures[:, :-2]), *figures[:, -2:].mean(axis=0)
    rows = [
        [
            name,
            f"{loss:.3f}",
            f"{loss / peer:.2f}",
            *accuracies,
            f"{duration(fit)} ({fits:.1f}x)",
            f"{duration(predict)} ({predicts:.1f}x)",
            size,
        ]
        for name, (loss, peer, fit, predict, fits, predicts, size, *accuracies) in found.items()
    ]
    header = ["table", "log loss", "over the baseline's", "accuracy", "the baseline's"]
    publish("text.md", "suite", [*header, "`fit`", "`predict_proba`", "file, MB"], rows)

    outside = model.decide(pd.read_csv(Path(folder, "clinc150_out_of_scope.csv.gz")))
    inside = model.decide(table.test)
    novelty = np.r_[inside.novelty, outside.novelty]
    area = roc_auc_score(np.arange(len(novelty)) >= len(table.test), novelty)
    uncovered = (100 * (each.status != "covered").mean() for each in (outside, inside))
    header = ["AUROC", "out of scope and uncovered, %", "in scope and uncovered, %"]
    publish("text.md", "scope", header, [[f"{area:.3f}", *uncovered]])


def linear_problem(n_classes, n_rows, n_columns=50):
    """Training and test rows whose log odds are linear in normal columns."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows + 10_000, n_columns)), []
    weights = rng.normal(size=(n_columns, n_classes)) * 4 / np.sqrt(n_columns)
    for block in np.array_split(X, len(X) // 10_000):
        y.append((block @ weights + rng.gumbel(size=(len(block), n_classes))).argmax(axis=1))
    y = np.concatenate(y)
    seen = np.isin(y[n_rows:], classes := np.unique(y[:n_rows]))
    y = np.searchsorted(classes, y)
    return X[:n_rows], y[:n_rows], X[n_rows:][seen], y[n_rows:][seen]


def classes(folder):
    tables = {"plants_texture, 100 classes": split_table(folder, "plants_texture")}
    for n_classes, n_rows in (10, 20_000), (33, 20_000), (100, 20_000), (1000, 50_000):
        tables[f"linear, {n_classes:,} classes, {n_rows:,} rows"] = linear_problem(
            n_classes, n_rows
        )
    ours(threads=1).fit(*linear_problem(40, 2000)[:2])
    rows = []
    for name, (train, y, test, truth) in tables.items():
        rows.append([name])
        for model in ours(threads=1), make_pipeline(StandardScaler(), LogisticRegression()):
            fit = seconds(model.fit, train, y)
            rows[-1] += [f"{log_loss(model.predict_proba(test), truth):.3f}", duration(fit)]
    publish(
        "text.md", "classes", ["", "log loss", "`fit`", "logistic regression's", "its `fit`"], rows
    )


def sparse_problem(n_rows=100_000, n_columns=50_000, filled=50):
    rng = np.random.default_rng(0)
    columns = (n_columns * rng.random(n_rows * filled) ** 3).astype(np.int32)
    starts = np.arange(n_rows + 1) * filled
    X = sparse.csr_array((rng.random(len(columns)), columns, starts), (n_rows, n_columns))
    return X, (X @ rng.normal(size=(n_columns, 5)) + rng.gumbel(size=(n_rows, 5))).argmax(axis=1)


def short_texts(folder, n_rows=1_000_000):
    """Pairs of messages, each spam if one of its halves is."""
    table = split_table(folder, "sms_spam")
    halves = np.array([" ".join(text.split()[:6]) for text in table.train["message"]], object)
    first, second = np.random.default_rng(0).integers(0, len(halves), (2, n_rows))
    texts = pd.DataFrame({"message": halves[first] + " " + halves[second]})
    return texts, table.known[first] | table.known[second]


FIT_ALONE = """
import pickle, re, sys, time
model, X, y = pickle.load(open(sys.argv[1], "rb"))
started = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - started)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def sizes(folder):
    """Each fit has a process of its own, for its peak memory. That counts the data too."""
    ours(threads=1).fit(*sparse_problem(2000))  # to compile
    dense, rows = linear_problem(100, 1_000_000)[:2], []
    for name, model, data in (
        ("1,000,000 short texts", ours(threads=1), short_texts(folder)),
        ("100,000 by 50,000 sparse cells, 50 to a row", ours(threads=1), sparse_problem()),
        ("1,000,000 rows of 50 columns and 100 classes", ours(threads=1), dense),
        ("the same, by LightGBM", new_peer("LightGBM", None).set_params(n_estimators=10), dense),
    ):
        with tempfile.NamedTemporaryFile() as file:
            pickle.dump((model, *data), file)
            file.flush()
            found = subprocess.check_output([sys.executable, "-c", FIT_ALONE, file.name]).split()
        rows.append(
            [
                name,
                duration(float(found[0]) * 100 / getattr(model, "n_estimators", 100)),
                f"{int(found[1]) / 1e6:.2f}",
            ]
        )
        print(rows[-1], flush=True)
    publish("text.md", "sizes", ["", "`fit`", "peak memory, GB"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in sys.argv[2:] or ("suite", "classes", "sizes"):
            {"suite": suite, "classes": classes, "sizes": sizes}[part](sys.argv[1])
