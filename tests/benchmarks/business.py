"""The business suite: its splits, its scores, and the peers, whose fits are kept between runs."""

import functools
import pickle
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

TABLES = [
    "adult",
    "bank_marketing",
    "connect4",
    "credit_default_taiwan",
    "creditcard_fraud_10k",
    "diabetes130",
    "dry_bean",
    "electricity",
    "flights_delay",
    "gas_drift_8of10",
    "hmeq",
    "hotel_bookings",
    "jm1",
    "mammography",
    "online_shoppers",
    "phishing_websites",
    "polish_bankruptcy_5y",
    "students_dropout",
    "telco_churn",
    "weather_aus",
    "wine_quality",
]
PEERS = ("CatBoost", "LightGBM", "XGBoost")
TRAINING_ROWS, TEST_ROWS = 20_000, 30_000


class Split(NamedTuple):
    train: pd.DataFrame
    known: np.ndarray
    test: pd.DataFrame
    truth: np.ndarray


@functools.lru_cache(2)
def read_table(folder, name):
    """A frame with its text columns marked as categories, and its labels."""
    frame = pd.read_csv(
        Path(folder, f"{name}.csv.gz"), keep_default_na=False, na_values=[""], low_memory=False
    )
    labels = frame.pop("class")
    text = [column for column in frame if frame[column].dtype.kind not in "ifb"]
    return frame.astype(dict.fromkeys(text, "category")), labels


def split_table(folder, name, rows=TRAINING_ROWS, seed=0):
    frame, labels = read_table(folder, name)
    common = labels.map(labels.value_counts()) >= 10
    y = np.unique(labels[common], return_inverse=True)[1]
    train, test, known, truth = train_test_split(
        frame[common], y, test_size=0.3, random_state=seed, stratify=y
    )
    # A short training part can lack a rare class, which no model could then be scored on.
    classes, known = np.unique(known[:rows], return_inverse=True)
    test, truth = test[:TEST_ROWS], truth[:TEST_ROWS]
    seen = np.isin(truth, classes)
    return Split(train[:rows], known, test[seen], np.searchsorted(classes, truth[seen]))


def scores(shares, truth):
    """Log loss, and ROC-AUC in percent as the mean over classes, one against the rest."""
    loss = -np.log(np.maximum(shares[np.arange(len(truth)), truth], 1e-15)).mean()
    areas = [roc_auc_score(truth == code, shares[:, code]) for code in np.unique(truth)]
    return loss, 100 * np.mean(areas)


def as_peer_wants(peer, frame):
    """CatBoost takes no missing category, so a gap becomes one."""
    if peer != "CatBoost":
        return frame
    text = frame.select_dtypes("category")
    return frame.assign(**{name: text[name].cat.add_categories("").fillna("") for name in text})


def new_peer(peer, frame, threads=1):
    if peer == "CatBoost":
        from catboost import CatBoostClassifier

        text = list(frame.select_dtypes("category"))
        return CatBoostClassifier(
            cat_features=text, thread_count=threads, verbose=0, allow_writing_files=False
        )
    if peer == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=threads, verbose=-1)
    from xgboost import XGBClassifier

    return XGBClassifier(n_jobs=threads, enable_categorical=True)


def fitted_peer(peer, split, kept):
    """The fitted peer and its CPU seconds, from the file ``kept`` if an earlier run wrote it."""
    if not kept.exists():
        model, train = new_peer(peer, split.train), as_peer_wants(peer, split.train)
        started = time.process_time()
        model.fit(train, split.known)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps((model, time.process_time() - started)))
    return pickle.loads(kept.read_bytes())
