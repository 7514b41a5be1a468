"""Kernels check no bounds, so a file with a right checksum and wrong arrays must not reach them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covering_core import ModelFileError, load
from covering_core.storage import container
from covering_spheres.boosting.trees import SAME_BALL

TREE = "model.members.0.tree.fields."
INDICES = [
    "boosted.columns",
    "boosted.gap_features",
    "boosted.features",
    "boosted.tables.0.features",
    "strangeness.reference.balls.centres.labels",
    "strangeness.reference.balls.centres.starts",
    "strangeness.reference.whitened_balls.centres.labels",
    "strangeness.reference.whitened_balls.centres.starts",
]


@pytest.fixture(scope="module")
def saved(shop, tmp_path_factory):
    """The cover's arrays by name, and a way to load its file with some of them replaced."""
    path = tmp_path_factory.mktemp("models") / "model"
    shop[0].save(path)
    content, arrays, _ = container.read(path)

    def load_with(changes):
        changed = {TREE + name: np.ascontiguousarray(each) for name, each in changes.items()}
        container.write(path, content, arrays | changed)
        return load(path)

    return {key.removeprefix(TREE): arrays[key] for key in arrays if TREE in key}, load_with


def is_refused(load_with, changes):
    try:
        load_with(changes)
    except ModelFileError:
        return True
    return False


def with_last(array, value, dtype=None):
    array = array.astype(dtype or array.dtype)
    array.flat[-1] = value
    return array


def test_a_file_sealed_again_unharmed_answers_as_the_model_did(shop, saved):
    (clf, rows), (arrays, load_with) = shop, saved
    again = load_with(arrays)
    assert (again.predict_proba(rows) == clf.predict_proba(rows)).all()
    assert (again.decide(rows).novelty == clf.decide(rows).novelty).all()


@pytest.mark.parametrize("name", INDICES)
def test_an_index_out_of_range_is_refused(saved, name):
    arrays, load_with = saved
    is_label = name.endswith("labels")
    limit = len(arrays["strangeness.thresholds" if is_label else "gains"])
    for value in -2, limit, 2**31 - 1:
        with pytest.raises(ModelFileError, match=r"expected (?!a stated dtype)"):
            load_with({name: with_last(arrays[name], value, np.int32)})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("boosted.n_terms", SAME_BALL + 1),
        ("boosted.values", np.nan),
        ("boosted.prior", np.inf),
        ("boosted.tables.0.values", np.nan),
        ("boosted.tables.0.strides", -1),
        ("boosted.tables.0.strides", np.nan),
        ("strangeness.thresholds", 0),
        ("strangeness.reference.marginals.knots", -1e9),
        ("strangeness.reference.balls.centres.rows", np.nan),
        ("strangeness.reference.balls.radii", -1),
    ],
)
def test_an_impossible_value_is_refused(saved, name, value):
    arrays, load_with = saved
    assert is_refused(load_with, {name: with_last(arrays[name], value)})


def test_strides_whose_sum_overflows_an_index_are_refused(saved):
    steps = {
        "boosted.tables.0.features": np.zeros(200, np.int32),
        "boosted.tables.0.limits": np.full(200, -1e9, np.float32),
        "boosted.tables.0.strides": np.full(200, 2**24 - 1, np.float32),
    }
    assert is_refused(saved[1], steps)


@pytest.mark.parametrize(
    "harm",
    [lambda a: a[:-1], lambda a: a[..., :0], lambda a: a[None]],
    ids=["short", "empty", "nested"],
)
def test_any_array_of_the_wrong_shape_is_refused(saved, harm):
    arrays, load_with = saved
    assert [name for name in arrays if not is_refused(load_with, {name: harm(arrays[name])})] == []


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_a_wild_value_anywhere_is_refused_or_harmless(shop, saved, seed):
    rng, (arrays, load_with), rows = np.random.default_rng(seed), saved, shop[1][:70]
    name = rng.choice(sorted(arrays))
    array = arrays[name].copy()
    wild = [np.nan, np.inf, -1, 0, 1e30] if array.dtype.kind == "f" else [0, 1, 2, 9, 99]
    array.flat[rng.integers(array.size)] = rng.choice(wild)
    try:
        clf = load_with({name: array})
    except ModelFileError:
        return
    assert clf.predict_proba(rows).sum(axis=1) == pytest.approx(1), name
    assert (clf.decide(rows).novelty >= 0).all(), name
