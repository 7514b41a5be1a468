"""The later-rows suite: train on the past of seven business tables, and test on what follows.

Usage: python tests/benchmarks/later.py BUSINESS
"""

import sys
import warnings

import numpy as np
import pandas as pd
from business import Split, new_peer, read_table, scores
from common import geometric_mean, ours, publish

ORDERS = {
    **dict.fromkeys(["electricity", "bank_marketing", "gas_drift_8of10", "diabetes130"]),
    "weather_aus": lambda frame: pd.to_datetime(frame["Date"].astype(str)),
    "flights_delay": lambda frame: pd.to_datetime(frame["time_hour"].astype(str)),
    "hotel_bookings": lambda frame: pd.to_datetime(
        frame.filter(regex="arrival_date_(year|month|day)").astype(str).agg(" ".join, axis=1)
    ),
}
CUTS, NEXT, TRAINING_ROWS, TEST_ROWS = (0.5, 0.7), 0.2, 20_000, 10_000


def cuts_of(folder, name, seed=0):
    """For each cut, the rows and the training rows' times: their dates, or else their places."""
    (frame, labels), rng = read_table(folder, name), np.random.default_rng(seed)
    times = ORDERS[name](frame) if ORDERS[name] else pd.Series(np.arange(len(frame)))
    order, y = times.argsort(kind="stable").to_numpy(), np.unique(labels, return_inverse=True)[1]
    for cut in CUTS:
        past, following, _ = np.split(order, [int(cut * len(y)), int((cut + NEXT) * len(y))])
        train, test = rng.permutation(past)[:TRAINING_ROWS], rng.permutation(following)[:TEST_ROWS]
        yield Split(frame.iloc[train], y[train], frame.iloc[test], y[test]), times.iloc[train]


def figures(table, time, peer_loss):
    """The loss over the peer's, the share covered, and how a budget of half the errors fares."""
    model = ours(threads=1).fit(table.train, table.known, time=time)
    loss, found = scores(model.predict_proba(table.test), table.truth)[0], model.decide(table.test)
    wrong = found.prediction != table.truth
    rate = max(wrong.mean() / 2, 1e-3)
    model.set_params(rejection=f"error-budget:rate={rate}").fit(table.train, table.known, time=time)
    answered = model.predict(table.test) >= 0
    is_kept = wrong[answered].sum() <= rate * answered.sum()
    return loss / peer_loss, (found.status == "covered").mean(), is_kept, answered.mean()


def later(folder):
    runs = []
    for name in ORDERS:
        for table, times in cuts_of(folder, name):
            peer = new_peer("LightGBM", table.train).fit(table.train, table.known)
            peer_loss = scores(peer.predict_proba(table.test), table.truth)[0]
            runs.append([figures(table, time, peer_loss) for time in (None, times)])
            print(name, np.round(runs[-1], 3).tolist())
    rows = [
        [
            title,
            f"{geometric_mean(ratios):.3f}",
            f"{ratios.max():.2f}",
            100 * covered.mean(),
            f"{kept.sum():.0f} of {len(kept)}",
            100 * answered.mean(),
        ]
        for title, (ratios, covered, kept, answered) in zip(
            ("without `time`", "with `time`"), np.transpose(runs, (1, 2, 0)), strict=True
        )
    ]
    header = [
        "",
        "log loss over LightGBM's",
        "worst cut",
        "covered, %",
        "budget held",
        "answered, %",
    ]
    publish("promises.md", "later", header, rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    later(sys.argv[1])
