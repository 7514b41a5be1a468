"""More of a monotone column never moves the probability the wrong way, on any row."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covering_core import CoveringClassifier, CoveringError, load

DIRECTIONS = {"debt": 1, "years": -1}
SWEEP = np.r_[-1e30, -1e4, np.linspace(-4, 14, 55), 1e4, 1e30]


def applicants(n_rows, seed):
    """The risk wiggles in both columns, alone and with others, so a free fit is not monotone."""
    rng = np.random.default_rng(seed)
    debt, other = rng.normal(size=(2, n_rows))
    years, shop = rng.integers(0, 12, (2, n_rows))
    odds = debt + 2 * np.sin(3 * debt) * (other > 0) - years / 6 + 2 * np.sin(years * (1 + shop))
    y = np.where(rng.logistic(size=n_rows) < odds + 2 - debt**2 - other**2, "risky", "fine")
    frame = pd.DataFrame({"debt": debt, "years": 1.0 * years, "other": other})
    frame = frame.mask(rng.random(frame.shape) < [0.1, 0.1 * (seed % 2), 0.1])
    return frame.assign(shop=np.char.add("s", shop.astype(str))), y


def worst_step(clf, seed):
    """The greatest move against a direction, as a column sweeps through rows of every sort."""
    rows = applicants(60, seed + 1)[0]
    rows.loc[::7, "other"], rows.loc[::9, "shop"], rows.loc[::11, "years"] = 1e3, "new", np.nan
    swept = rows.loc[rows.index.repeat(len(SWEEP))]
    risks = (clf.predict_proba(swept.assign(**{c: np.tile(SWEEP, 60)}))[:, 1] for c in DIRECTIONS)
    steps = (np.diff(each.reshape(60, -1)) for each in risks)
    return max((-sign * step).max() for sign, step in zip(DIRECTIONS.values(), steps, strict=True))


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.sampled_from([12, 60, 400, 3000, 9000]),
    st.sampled_from(["nearest-cover", "abstain", "error-budget:rate=0.2", "least-cost"]),
)
@pytest.mark.filterwarnings("ignore::covering_core.DataWarning")
def test_no_row_goes_against_a_direction(seed, n_rows, rejection):
    frame, y = applicants(n_rows, seed)
    y[:2] = "risky", "fine"
    clf = CoveringClassifier(rejection=rejection, monotone=DIRECTIONS, random_state=seed)
    assert worst_step(clf.fit(frame, y), seed) <= 0


def test_a_free_fit_does_go_against_them_and_a_bound_one_still_learns(tmp_path):
    (frame, y), (new, truth) = applicants(5000, 0), applicants(5000, 2)
    assert worst_step(CoveringClassifier(random_state=0).fit(frame, y), 0) > 0.1
    CoveringClassifier(monotone={0: 1, 1: -1}, random_state=0).fit(frame, y).save(tmp_path / "m")
    clf = load(tmp_path / "m")
    assert clf.monotone == DIRECTIONS
    assert clf.score(new, truth) > max(np.mean(truth == each) for each in clf.classes_) + 0.1


def test_it_holds_on_dask_and_where_every_column_is_monotone():
    frame, y = applicants(3000, 0)
    parts = dask.dataframe.from_pandas(frame.assign(y=y), npartitions=3)
    clf = CoveringClassifier(monotone=DIRECTIONS, random_state=0)
    assert worst_step(clf.fit(parts[list(frame)], parts.y), 0) <= 0
    assert worst_step(clf.fit(frame[list(DIRECTIONS)], y), 0) <= 0


def test_a_counterfactual_never_goes_against_a_direction_nor_changes_a_fixed_column():
    clf = CoveringClassifier(monotone=DIRECTIONS, random_state=0).fit(*applicants(3000, 0))
    rows, changed = applicants(40, 2)[0], []
    for at, why in enumerate(clf.explain(rows, fixed=["shop"])):
        for name, value in why.change.values.items() if why.change else ():
            toward = 1 if why.change.prediction == "risky" else -1
            assert not (value - rows.loc[at, name]) * DIRECTIONS.get(name, 0) * toward < 0
            changed.append(name)
    assert set(changed) == {"debt", "years", "other"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cover": "rhc"}, "the cover 'rhc' cannot promise"),
        ({"cover": "sphere-forest"}, "cannot promise"),
        ({"splitter": "bagging"}, "splitter"),
        ({"rejection": "lbbr"}, "the strategy 'lbbr'"),
        ({"monotone": {"shop": 1}}, "'shop'"),
        ({"monotone": {"dept": 1}}, "dept"),
        ({"monotone": {"debt": 2}}, "1 or -1"),
        ({"monotone": [1, 0, 0, 0]}, "a dict"),
    ],
)
def test_what_cannot_be_promised_is_refused(options, message):
    with pytest.raises(CoveringError, match=message):
        CoveringClassifier(**{"monotone": DIRECTIONS} | options).fit(*applicants(100, 0))


def test_three_classes_are_refused():
    with pytest.raises(CoveringError, match="two classes, not 3"):
        CoveringClassifier(monotone=DIRECTIONS).fit(applicants(99, 0)[0], np.arange(99) % 3)
