"""A stranger's encoder gets all that a built-in one does."""

import json

import attrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from covering_core import (
    CoveringClassifier,
    Encoder,
    Encoding,
    Floats,
    InputError,
    OptionError,
    Output,
    PluginError,
    Role,
    load,
    register,
    unregister,
)
from covering_core.testing import checks_for

COVERS = ["spheres", "sphere-forest:trees=16", "hsc", "rhc"]


@attrs.frozen(eq=False)
class Circle(Encoding):
    period: float

    def outputs(self, names):
        return [Output(f"{each} of {names.column}", span=(-1, 1)) for each in ("sine", "cosine")]

    def encode(self, cells):
        turns = 2 * np.pi * (cells % self.period) / self.period
        return np.stack([np.sin(turns), np.cos(turns)], axis=1)


@attrs.frozen
class Angle(Encoder):
    name = "angle"
    interface_version = 1
    reads = "number"

    period: float = 360.0

    def fit(self, column):
        assert column.design is None
        assert np.isfinite(column.cells).all()
        return Circle(self.period)

    def state_class(self):
        return Circle


@attrs.frozen(eq=False)
class Means(Encoding):
    means: Floats

    def outputs(self, names):
        return [Output(f"mean by {names.column}", Role.CLASS_RATE)]

    def encode(self, cells):
        return self.means[cells, None]


@attrs.frozen
class Naive(Encoder):
    """Target encoding that takes no care at all."""

    name = "naive"
    interface_version = 1
    reads = "category"
    supervised = True

    def fit(self, column):
        size = len(column.names.categories) + 1
        hits, rows = (np.bincount(column.cells, each, size) for each in (column.design.y, None))
        return Means(hits / (rows + 1))

    def state_class(self):
        return Means


@pytest.fixture
def _angle():
    yield register(Angle)
    unregister(Angle)


def shops(n_rows, seed, north=0):
    rng = np.random.default_rng(seed)
    points = rng.uniform([47 + north, 6], [55 + north, 15], (n_rows, 2)).round(3)
    places = np.where(rng.random(n_rows) < 0.03, None, [f"{a}, {b}" for a, b in points])
    return pd.DataFrame({"shop": places, "size": rng.integers(1, 4, n_rows)}), points[:, 0] > 52


@pytest.mark.parametrize("cover", COVERS)
def test_the_tutorials_encoder_works_with_everything(tutorial, cover, tmp_path):
    (X, y), (new, truth) = shops(1500, 0), shops(400, 1)
    clf = CoveringClassifier(cover, encoders={"shop": "place"}, random_state=0).fit(X, y)
    clf.save(tmp_path / "m")
    again = load(tmp_path / "m")
    assert again.encoders == {"shop": tutorial["Place"]()}
    assert (again.predict_proba(new) == clf.predict_proba(new)).all()
    assert again.score(new, truth) > 0.93
    assert again.feature_importances_[0] > 0.8
    assert "latitude of shop" in str(again.rules(5))
    assert json.dumps([again.rules(5).to_json(), *(e.to_json() for e in again.explain(new[:20]))])
    assert not any(column.shifted for column in again.drift(new).columns)
    moved = [
        column.name for column in again.drift(shops(400, 1, north=3)[0]).columns if column.shifted
    ]
    assert moved == ["latitude of shop"]
    (far,) = again.explain(pd.DataFrame({"shop": ["10.0, 10.0"], "size": [2]}))
    assert far.status == "fallback"
    assert far.outside[0].note.startswith("shop = 10.0, 10.0 has a latitude that is not usual")
    assert "latitude of shop" in again.report(new, truth)
    assert not any(place.encode() in (tmp_path / "m").read_bytes() for place in X.shop.dropna())
    with pytest.raises(OptionError, match="SQL cannot hold"):
        again.rules().to_sql()


def test_an_encoder_works_on_dask_and_under_a_budget(tutorial):
    (X, y), (new, truth) = shops(3000, 0), shops(400, 1)
    frame = dd.from_pandas(X.assign(y=y), 3)
    clf = CoveringClassifier("rhc", rejection="error-budget:rate=0.1", encoders={0: "place"})
    assert clf.fit(frame[["shop", "size"]], frame.y).score(new, truth) > 0.8


def test_a_cell_that_an_encoder_refuses_names_its_column(tutorial):
    with pytest.raises(InputError, match="column 'shop': a place is two numbers"):
        tutorial["clf"].predict(pd.DataFrame({"shop": ["Berlin"]}))


def test_strangers_conform(tutorial):
    for part in tutorial["Place"](), Angle(), Naive():
        assert [check(part) for check in checks_for(part)] == [None] * 9


@pytest.mark.usefixtures("_angle")
@pytest.mark.parametrize("cover", COVERS)
def test_an_angle_goes_round(cover):
    wind = np.random.default_rng(0).integers(0, 360, 1500).astype(float)
    X, y = pd.DataFrame({"wind": np.where(wind == 7, np.nan, wind)}), np.cos(np.radians(wind)) > 0.5
    clf = CoveringClassifier(cover, encoders={"wind": "angle:period=360"}, random_state=0).fit(X, y)
    assert (clf.predict_proba(X + 720) == clf.predict_proba(X)).all()
    assert clf.score(X, y) > 0.98
    assert "wind" in str(clf.rules(3))
    assert "wind" in str(clf.explain(X[:1])[0])
    assert clf.drift(X / 2).columns[0].shifted


def test_an_encoder_that_takes_no_care_still_leaks_nothing():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"id": np.arange(6000) % 500}), rng.integers(0, 2, 6000)
    clf = CoveringClassifier(encoders={"id": Naive()}, random_state=0).fit(X[:3000], y[:3000])
    loss = -np.log(clf.predict_proba(X[3000:])[np.arange(3000), y[3000:]]).mean()
    assert loss < np.log(2) + 0.01


def test_the_encoder_decides_how_its_column_is_read():
    X = pd.DataFrame(
        {"id": np.arange(300), "zip": np.arange(300) % 12, "n": ["1", "2", "3+"] * 100}
    )
    clf = CoveringClassifier(encoders={"id": "number", "zip": "one-hot"}).fit(X, X.zip % 2)
    found = [(each.name, each.kind, len(each.outputs)) for each in clf.describe().features]
    assert found == [("id", "number", 1), ("zip", "category", 12), ("n", "category", 3)]
    with pytest.raises(InputError, match=r"row 3, column 'n': '3\+' .* its encoder reads numbers"):
        CoveringClassifier(encoders={"n": "number"}).fit(X, X.zip % 2)


@pytest.mark.parametrize(
    ("encoders", "problem"),
    [
        ({"nope": "number"}, "names 'nope'"),
        ({0: "nope"}, "no encoder named"),
        ("date", "is a dict"),
    ],
)
def test_a_wrong_choice_is_named(blobs, encoders, problem):
    with pytest.raises(OptionError, match=problem):
        CoveringClassifier(encoders=encoders).fit(*blobs[:2])


@pytest.mark.parametrize("wrong", [np.full((240, 2), np.nan), np.zeros((240, 3)), None])
def test_a_wrong_result_names_the_encoder(blobs, monkeypatch, wrong):
    monkeypatch.setattr(Circle, "encode", lambda self, cells: wrong)
    with pytest.raises(PluginError, match="the encoder 'angle' broke its contract"):
        CoveringClassifier(encoders={0: Angle()}).fit(*blobs[:2])


def test_the_flag_chooses_an_encoder(covering, tmp_path):
    rows = pd.DataFrame({"a=b": np.arange(200) % 10, "y": np.arange(200) % 2})
    rows.to_csv(tmp_path / "t.csv", index=False)
    fit = "fit", "t.csv", "--target", "y", "-o", "m", "--encode"
    covering(*fit, "a=b=one-hot")
    assert json.loads(covering("info", "m", "--json").stdout)["encoders"] == ["a=b=one-hot"]
    assert "COL=NAME" in covering(*fit, "one-hot", status=2).stderr
    assert "takes no encoder" in covering(*fit, "y=one-hot", status=2).stderr
