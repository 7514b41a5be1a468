import warnings

import numpy as np
import pandas as pd
import pytest

from covering_core import CoveringClassifier


def bookings(shares, n_rows=3000):
    rng = np.random.default_rng(0)
    y = rng.choice(len(shares), n_rows, p=shares)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)) + y[:, None], columns=["a", "b", "c"])
    return frame.assign(agent=np.char.add("a", rng.integers(0, 200, n_rows).astype(str))), y


def named(frame, y, cover="spheres", **facts):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        CoveringClassifier(cover, random_state=0).fit(frame, y, **facts)
    texts = (str(each.message) for each in caught)
    return [text.split("'")[1] for text in texts if "gives the label away" in text]


LEAKS = {
    "a status": lambda y, rng: np.char.add("state ", y.astype(str)),
    "a noisy status": lambda y, rng: np.where(rng.random(len(y)) < 0.02, rng.permutation(y), y),
    "an amount": lambda y, rng: (y + rng.random(len(y))) * 100,
}


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [0.4, 0.3, 0.2, 0.1]], ids=str)
def test_a_leak_is_named_and_an_honest_column_is_not(shares):
    (frame, y), rng = bookings(shares), np.random.default_rng(1)
    assert named(frame, y) == []
    for leak in LEAKS.values():
        assert named(frame.assign(leak=leak(y, rng)), y) == ["leak"]


@pytest.mark.parametrize("cover", ["spheres", "sphere-forest", "rhc"])
def test_a_cell_that_is_filled_only_after_the_outcome_is_a_leak(cover):
    frame, y = bookings([0.8, 0.2])
    assert named(frame.assign(refund=frame.a.where(y == 1)), y, cover) == ["refund"]


def test_prose_and_a_lone_column_are_meant_to_tell_the_label():
    (frame, y), rng = bookings([0.5, 0.5]), np.random.default_rng(1)
    words = rng.choice([f"word{n}" for n in range(200)], (len(y), 6))
    notes = [" ".join([["keep", "cancel"][c], *row]) for c, row in zip(y, words, strict=True)]
    assert named(frame.assign(notes=notes), y) == []
    assert named(pd.DataFrame({"only": y + rng.random(len(y))}), y) == []


def test_the_rows_of_a_group_do_not_vouch_for_each_other():
    frame, y = bookings([0.5, 0.5], 30)
    rows = np.arange(30).repeat(50)
    assert named(frame.iloc[rows], y[rows], groups=rows) == []
