"""An exported file decides as the library does, in ONNX Runtime."""

from pathlib import Path

import attrs
import dask.dataframe
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covering_core import (
    CoveringClassifier,
    Encoder,
    Encoding,
    ExportError,
    Output,
    PluginError,
    load,
)
from covering_nearest_cover import NearestCover
from covering_onnx import Onnx

pytestmark = pytest.mark.filterwarnings("ignore::covering_core.DataWarning")
STRATEGIES = [
    "nearest-cover",
    "nearest-cover:max_distance=1.5",
    "abstain",
    "error-budget:rate=0.3",
    "error-budget:rate=0.3,per_class=true",
    "least-cost:miss.c1=4,refer=0.6",
]


def table(n_rows, seed, n_classes=2):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n_rows))
    till, shift = rng.integers(0, 12, (2, n_rows))
    frame = pd.DataFrame(
        {
            "x": x,
            "gappy": np.where(rng.random(n_rows) < 0.1, np.nan, z * 1e6),
            "when": np.datetime64("2021-03-01T00") + rng.integers(0, 30_000, n_rows),
            "status": rng.choice(["Old", "new", None], n_rows),
            "till": np.char.add("t", till.astype(str)),
            "shift": shift,
        }
    )
    angle = np.arctan2(x, z) / np.pi + np.sin(till * shift) / 3 + rng.normal(0, 0.1, n_rows)
    return frame, np.char.add(
        "c", ((angle + 4) * n_classes / 2 % n_classes).astype(int).astype(str)
    )


def spoiled(n_rows, seed):
    rows = table(n_rows, seed)[0]
    rows.loc[::9, "x"], rows.loc[::10, "till"], rows.loc[::11, "status"] = np.nan, "t99", "OLD"
    rows.loc[::13, "x"], rows.loc[::17, "gappy"], rows.loc[::19, "status"] = 50, -1e300, "n/a"
    rows.loc[::7, "when"] += pd.Timedelta(days=900)
    rows.loc[::23, "when"] -= pd.Timedelta(days=30_000)
    rows.iloc[1] = [np.nan, np.nan, pd.NaT, None, None, 3]
    return rows


def inputs_of(frame):
    def cells(column):
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        is_number = column.dtype.kind in "if"
        return column.to_numpy(float) if is_number else column.fillna("").to_numpy(object)

    return {name: cells(frame[name]) for name in frame}


def assert_alike(clf, rows, on_a_border=1):
    description = clf.describe()
    own = rows[[each.name for each in description.features]]
    found, decided = Onnx().run(Onnx().write(description), inputs_of(own)), clf.decide(rows)
    labels = np.where(decided.status == "rejected", "", decided.prediction.astype(str))
    alike = (found["prediction"] == labels) & (found["status"] == decided.status)
    alike &= np.abs(found["probabilities"] - clf.predict_proba(rows)).max(axis=1) < 1e-4
    alike &= np.isclose(found["confidence"], decided.confidence, atol=1e-4, equal_nan=True)
    alike &= np.isclose(found["novelty"], decided.novelty, 2e-3, 1e-4)
    assert (~alike).sum() <= on_a_border


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["spheres", "spheres", "sphere-forest:trees=6", "rhc"]),
    st.sampled_from(STRATEGIES),
    st.sampled_from([(12, 2), (80, 2), (300, 3), (2500, 2), (2500, 5), (1500, 20)]),
    st.sampled_from([None, "balanced"]),
)
def test_it_decides_as_the_library_does(seed, cover, rejection, size, weight):
    frame, y = table(size[0], seed, size[1])
    y[:2], weight = ("c0", "c1"), None if "cost" in rejection else weight
    clf = CoveringClassifier(cover, None, rejection, class_weight=weight, random_state=seed)
    # The votes of a tiny table's trees can tie.
    assert_alike(clf.fit(frame, y), spoiled(700, seed + 1), 1 if size[0] > 100 else 4)


@pytest.mark.parametrize(
    "options",
    [
        {"monotone": {"x": 1}, "rejection": "abstain"},
        {"may_drift": ["x", "till"]},
        {"cover": "rhc", "splitter": "bagging:members=5", "rejection": "abstain"},
        {"cover": "sphere-forest:trees=4", "splitter": "hsc-ensemble"},
    ],
    ids=str,
)
def test_so_it_does_with_directions_drifting_columns_and_views(options):
    clf = CoveringClassifier(**options, random_state=0).fit(*table(1500, 0))
    assert_alike(clf, spoiled(700, 1))


def test_so_does_a_model_of_partitions_and_a_mixture_from_an_earlier_format():
    frame, y = table(3000, 0)
    parts = dask.dataframe.from_pandas(frame.assign(y=y), npartitions=3)
    assert_alike(CoveringClassifier(random_state=0).fit(parts[[*frame]], parts.y), spoiled(700, 1))
    folder = Path(__file__).parents[3] / "tests/format_3"
    rows = pd.read_csv(folder / "rows.csv", parse_dates=["day"])
    assert_alike(load(folder / "mixed.covering"), rows, 0)


@pytest.mark.parametrize("cover", ["spheres", "rhc"])
def test_rows_of_nothing_but_gaps_pass_the_test_of_an_export(cover, tmp_path):
    frame, y = table(150, 0)
    CoveringClassifier(cover, random_state=0).fit(frame[["status"]], y).export(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").exists()


@pytest.mark.parametrize("cover", ["sphere-forest", "rhc"])
def test_rows_of_few_values_do_not_lie_on_borders(cover):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 3, (6000, 9))).add_prefix("x")
    y = frame.sum(axis=1) + rng.normal(size=6000) > 9
    clf = CoveringClassifier(cover, random_state=0).fit(frame[:3000], y[:3000])
    found = Onnx().run(Onnx().write(clf.describe()), inputs_of(frame))
    assert (np.abs(found["probabilities"] - clf.predict_proba(frame)) > 1e-4).mean() < 0.001


def test_the_file_has_the_documented_inputs_and_takes_any_number_of_rows(tmp_path):
    clf, rows = CoveringClassifier(random_state=0).fit(*table(500, 0)), table(5000, 1)[0]
    clf.export(path := tmp_path / "model.ONNX")
    onnx.checker.check_model(model := onnx.load(path, format="protobuf"), full_check=True)
    assert {each.domain for each in model.opset_import} == {"", "ai.onnx.ml"}
    session = onnxruntime.InferenceSession(path.read_bytes())
    inputs = inputs_of(rows.rename(columns={"status": "input_status"}))
    assert [each.name for each in session.get_inputs()] == list(inputs)
    whole = session.run(None, inputs)
    for count in 0, 1, 2, 777:
        found = session.run(None, {name: cells[:count] for name, cells in inputs.items()})
        assert found[0].tolist() == whole[0][:count].tolist()
        np.testing.assert_allclose(found[4], whole[4][:count], atol=1e-4)
    infinite = session.run(["status"], inputs | {"x": np.full(5000, np.inf)})[0]
    assert set(infinite) == {"rejected"}
    with pytest.raises(Exception, match="Reshape"):
        session.run(None, inputs | {"x": np.zeros(4994)})


@attrs.frozen(eq=False)
class Circle(Encoding):
    def outputs(self, names):
        return [Output("sine"), Output("cosine")]

    def encode(self, cells):
        return np.column_stack([np.sin(cells), np.cos(cells)])

    trace_encode = encode


@attrs.frozen
class Angle(Encoder):
    name, interface_version, reads = "angle", 1, "number"

    def fit(self, column):
        return Circle()

    def state_class(self):
        return Circle


class Shy(NearestCover):
    name, can_abstain, follows_nearest = "shy", True, False

    def weigh(self, rows, state):
        return 0 * rows.nearest_vote()


def test_a_strangers_part_says_how_it_is_exported():
    clf = CoveringClassifier(encoders={"gappy": Angle()}, random_state=0).fit(*table(500, 0))
    assert_alike(clf, table(300, 1)[0])


@pytest.mark.parametrize(
    ("translation", "message"),
    [
        (lambda self, rows, state: rows.weights, "otherwise than the model"),
        (lambda self, rows, state: np.sort(rows.weights), "numpy.sort has no translation"),
        (lambda self, rows, state: rows.weights * len(rows.X), "number of rows"),
    ],
)
def test_a_wrong_translation_writes_no_file(translation, message, tmp_path):
    strategy = type("Wrong", (Shy,), {"trace_review": translation})()
    with pytest.raises(PluginError, match=message):
        CoveringClassifier(rejection=strategy).fit(*table(300, 0)).export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cover": "hsc", "rejection": "lbbr"}, "the cover 'hsc' .*the strategy 'lbbr'"),
        ({"rejection": Shy()}, "the strategy 'shy'"),
        ({"encoders": {"till": "words"}}, "the encoder 'words' of column 'till'"),
    ],
)
def test_what_has_no_translation_is_refused_by_name(options, message, tmp_path):
    with pytest.raises(ExportError, match=message):
        CoveringClassifier(**options).fit(*table(300, 0)).export(tmp_path / "m.onnx")
