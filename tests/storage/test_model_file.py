from pathlib import Path
from unittest import mock

import attrs
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from covering_core import CoveringClassifier, CoveringError, ModelFileError, load
from covering_core.storage import container
from covering_core.storage.model_file import save_model

KEPT = Path(__file__).parents[1] / "format_1"
NAMES = ["forest", "hsc", "union", "rhc"]
ROWS = pd.read_csv(KEPT / "rows.csv")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model"


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_truncated_or_altered_file_is_refused(path, where, truncate):
    content = (KEPT / "rhc.covering").read_bytes()
    at = int(where * len(content))
    path.write_bytes(
        content[:at] + (b"" if truncate else bytes([content[at] ^ 1]) + content[at + 1 :])
    )
    with pytest.raises(ModelFileError):
        load(path)


def test_foreign_and_newer_files_and_missing_plugins_are_named(path, monkeypatch):
    safetensors.numpy.save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(ModelFileError, match="not a covering model"):
        load(path)
    load(KEPT / "hsc.covering").save(path)
    content, arrays, _ = container.read(path)
    container.write(
        path,
        content
        | {"cover": {"name": "oak", "options": {}, "distribution": "covering-oak", "version": "2"}},
        arrays,
    )
    with pytest.raises(ModelFileError, match="needs the cover 'oak' from covering-oak 2"):
        load(path)
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 99)
        container.write(path, content, arrays)
    with pytest.raises(ModelFileError, match=r"format 99.*upgrade"):
        load(path)


@pytest.mark.parametrize("harm", ["classes", "gains"])
def test_a_class_held_twice_or_a_negative_gain_is_refused(path, harm):
    load(KEPT / "forest.covering").save(path)
    content, arrays, _ = container.read(path)
    if harm == "classes":
        content["classes"]["labels"][1] = content["classes"]["labels"][0]
    else:
        arrays = {key: -array if key.endswith(harm) else array for key, array in arrays.items()}
    container.write(path, content, arrays)
    with pytest.raises(ModelFileError, match=harm):
        load(path)


def test_long_lists_stay_out_of_the_header_which_has_a_limit(path):
    clf = CoveringClassifier("hsc").fit([[f"v{at // 2}"] for at in range(40_000)], [0, 1] * 20_000)
    origin = attrs.evolve(clf.model_.origin, skipped_rows=np.arange(10**6))
    save_model(attrs.evolve(clf.model_, origin=origin), path)
    assert int.from_bytes(path.read_bytes()[:8], "little") < 10_000
    assert len(load(path).model_.encoder.schema.columns[0].categories) == 20_000


def plain_values(content):
    for key, value in content.items() if isinstance(content, dict) else enumerate(content):
        if isinstance(value, dict | list):
            yield from plain_values(value)
        yield content, key


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=600)
@given(st.sampled_from(NAMES), st.integers(0, 10**6))
def test_an_inconsistent_file_with_a_right_checksum_is_refused_or_harmless(path, name, seed):
    rng = np.random.default_rng(seed)
    content, arrays, version = container.read(KEPT / f"{name}.covering")
    if seed % 2:
        load(KEPT / f"{name}.covering").save(path)
        content, arrays, version = container.read(path)
    key, harm = rng.choice(sorted(arrays)), rng.integers(5)
    array = arrays[key].astype(np.int32) if arrays[key].dtype.kind in "iu" else arrays[key].copy()
    if harm == 0:
        array = [array[:-1], array[None], array[:0], array[::-1], array.astype(float)][
            rng.integers(5)
        ]
    elif harm == 1:
        holder, at = list(plain_values(content))[rng.integers(len(list(plain_values(content))))]
        holder[at] = [None, -1, 0, 10**12, 0.5, "x", [], {}][rng.integers(8)]
    elif array.size:
        wild = (
            [np.nan, np.inf, -1, 1e30] if array.dtype.kind == "f" else [-1, 0, 1, 2, 99, 2**31 - 1]
        )
        array.flat[rng.integers(array.size)] = rng.choice(wild)
    with mock.patch.object(container, "FORMAT_VERSION", version):
        container.write(path, content, arrays | {key: np.ascontiguousarray(array)})
    try:
        clf = load(path)
        assert len(clf.decide(ROWS).prediction) == len(clf.predict(ROWS)) == len(ROWS)
        clf.rules(3)
    except CoveringError:
        pass


@pytest.mark.parametrize(
    "harm",
    [
        lambda surrogate: surrogate["rules"][0][0].update(feature=99),
        lambda surrogate: surrogate["rules"][0][0].update(values=[99]),
        lambda surrogate: surrogate["rules"].pop(),
        lambda surrogate: surrogate.update(background=surrogate["counts"]),
    ],
)
def test_an_inconsistent_surrogate_is_refused(path, harm):
    content, arrays, _ = container.read(KEPT.with_name("format_3") / "boosted.covering")
    harm(content["surrogate"])
    container.write(path, content, arrays)
    with pytest.raises(ModelFileError, match="inconsistent"):
        load(path)
