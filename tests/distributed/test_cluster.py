"""Dask, on real worker processes of this machine."""

import io
import json
import os
import signal
from pathlib import Path

import attrs
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

from covering_core import CoveringClassifier, InputError, load
from covering_core.files.samples import spirals
from covering_hsc import Hsc

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "memory_limit": "2GB",
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def sorted_rows():
    """Sorted by class, with one rare class at the very end."""
    X, y = spirals(60_000)
    order = np.argsort(y)
    return np.vstack([X[order], 9 + np.eye(3, 2) / 100]), np.append(y[order], [2, 2, 2])


@pytest.mark.parametrize(
    "parts", [("hsc",), ("spheres",), ("rhc", "bagging:members=2,columns=1", "lbbr")], ids=str
)
def test_arrays_sorted_by_class_are_fitted_and_decided(client, sorted_rows, parts, tmp_path):
    (X, y), (new, truth) = sorted_rows, spirals(4000, seed=1)
    clf = CoveringClassifier(*parts, random_state=0).fit(
        da.from_array(X, (7000, 1)), da.from_array(y, 9000)
    )
    lazy = clf.decide(da.from_array(new, (900, 2)))
    assert (lazy.prediction.compute() == truth).mean() > 0.98
    assert clf.predict(X[-3:]).tolist() == [2, 2, 2]
    assert clf.model_.origin.class_rows.tolist() == np.bincount(y).tolist()
    clf.save(tmp_path / "m")
    assert (load(tmp_path / "m").decide(new).status == lazy.status.compute()).all()
    if parts == ("spheres",):
        assert (lazy.status == "covered").mean().compute() == pytest.approx(0.95, abs=0.02)
        assert ((lazy.novelty <= 1) == (lazy.status == "covered")).all().compute()
        encoded = clf.model_.encoder.encode_all(clf._table(new)).X
        each = [member.tree.guess(encoded) for member in clf.model_.committee.members]
        assert len(each) > 1
        assert clf.predict_proba(new) == pytest.approx(np.mean(each, axis=0))
        assert lazy.confidence.compute() == pytest.approx(np.mean(each, axis=0).max(axis=1))


def test_weights_a_budget_and_drift_from_frames_and_from_files(client, covering, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=30_000), "shop": rng.choice(["p", "q"], 30_000)})
    truth, trusted = frame.x + rng.normal(size=30_000) / 2 > 0, rng.random(30_000) < 0.4
    rows = frame.assign(y=truth == trusted, w=trusted * rng.integers(1, 4, 30_000))
    lazy = dd.from_pandas(rows, npartitions=3)
    clf = CoveringClassifier(rejection="error-budget:rate=0.05", random_state=0)
    clf.fit(lazy[["x", "shop"]], lazy.y, rows.w)
    lazy.to_parquet(tmp_path / "parts", write_index=False)
    flags = "--target y --weight w --rejection error-budget:rate=0.05 -o m --scheduler"
    covering("fit", "parts", *flags.split(), client.scheduler.address)
    for model in clf, load(tmp_path / "m"):
        decided = model.decide(frame[~trusted])
        answered = decided.status != "rejected"
        assert (decided.prediction != truth[~trusted])[answered].mean() < 0.055
        assert answered.mean() > 0.4
        moved = model.drift(lazy.assign(x=lazy.x * 1.2)).columns
        assert [each.name for each in moved if each.shifted] == ["x"]


def test_groups_time_and_weights_of_zero_from_files(client, covering, tmp_path):
    rng, who = np.random.default_rng(0), np.arange(12_000) // 6
    frame = pd.DataFrame(rng.normal(size=(2000, 4))[who] + rng.normal(size=(12_000, 4)) / 50)
    frame = frame.add_prefix("x").assign(day=who // 5, name=[f"Name{each}" for each in who])
    rows = frame.assign(
        who=who, w=1 * (who > 0), y=np.where(who, rng.choice(["p", "q"], 2000)[who], "odd")
    )
    dd.from_pandas(rows[:9000], npartitions=3).to_parquet(tmp_path / "parts", write_index=False)
    flags = "--target y --group who --time day --weight w -o m --scheduler"
    covering("fit", "parts", *flags.split(), client.scheduler.address)
    clf = load(tmp_path / "m")
    decided = clf.decide(frame[9000:])
    assert (decided.status == "covered").mean() > 0.92
    assert decided.confidence.mean() < 0.6
    assert clf.classes_.tolist() == ["p", "q"]
    assert b"Name" not in (tmp_path / "m").read_bytes()


def test_frames_with_text(client):
    frame = pd.DataFrame({"x": np.arange(3000) % 7, "t": np.repeat(["p", "q", None], 1000)})
    lazy = dd.from_pandas(frame.assign(y=frame["t"].fillna("none")), npartitions=4)
    clf = CoveringClassifier("hsc").fit(lazy[["x", "t"]], lazy["y"])
    assert clf.predict(lazy).compute().tolist() == frame["t"].fillna("none").tolist()
    assert clf.predict_proba(lazy).compute().shape == (3000, 3)
    with pytest.raises(InputError, match="3,000 rows, but y has 5"):
        clf.fit(lazy[["x"]], np.zeros(5))


def test_a_bad_cell_is_named_by_its_partition_and_row(client):
    frame = pd.DataFrame({"x": np.arange(3000) % 70 / 2, "y": np.arange(3000) % 2})
    clf = CoveringClassifier("hsc").fit(frame[["x"]], frame["y"])
    frame.loc[2200, "x"] = np.inf
    lazy = dd.from_pandas(frame, npartitions=3)
    with pytest.raises(InputError, match="partition 2: row 201 has infinity"):
        clf.predict(lazy).compute()
    with pytest.raises(InputError, match="partition 2, row 201 has infinity"):
        clf.fit(lazy[["x"]], lazy["y"])


def test_a_categorical_stays_one_when_partitions_hold_different_categories(client):
    parts = [pd.DataFrame({"c": pd.Categorical([at, at + 1] * 200)}) for at in (1, 5)]
    lazy = dd.from_map(lambda at: parts[at], [0, 1], meta=parts[0][:0], enforce_metadata=False)
    clf = CoveringClassifier("hsc").fit(lazy, np.arange(800) % 2)
    assert clf.model_.encoder.schema.columns[0].categories == ("1", "2", "5", "6")


def test_each_file_is_read_by_its_own_decimal_mark_or_refused(client, covering, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.csv").write_text("x;y\n" + "1,5;low\n2,5;low\n" * 200)
    (tmp_path / "parts/b.csv").write_text("x;y\n" + "9.125;high\n8.5;high\n" * 200)
    fit = "fit", "parts", "--target", "y", "--cover", "hsc", "-o", "m"
    covering(*fit, "--scheduler", client.scheduler.address)
    assert load(tmp_path / "m").model_.encoder.high.tolist() == [9.125]
    (tmp_path / "parts/b.csv").write_text("x;y\n" + "9.125;high\n" * 400)
    said = covering(*fit, "--scheduler", client.scheduler.address, status=2).stderr
    assert "b.csv: line 2, column 'x': '9.125' could be a decimal or thousands" in said


def test_a_killed_worker_changes_nothing(client, sorted_rows, tmp_path):
    mark = str(tmp_path / "killed")

    @attrs.frozen
    class Doomed(Hsc):
        def grow(self, data, context):
            if not Path(mark).exists():
                Path(mark).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return Hsc.grow(self, data, context)

    X, y = (da.from_array(each, 8000) for each in sorted_rows)
    new = spirals(2000, seed=1)[0] * 1.1
    calm, troubled = (
        CoveringClassifier(cover, random_state=0).fit(X, y).decide(new)
        for cover in (Hsc(), Doomed())
    )
    assert Path(mark).exists()
    assert calm.novelty.tolist() == troubled.novelty.tolist()
    assert calm.prediction.tolist() == troubled.prediction.tolist()


def test_the_cli_takes_folders_and_globs(client, covering, sorted_rows, tmp_path):
    X, y = sorted_rows
    frame = pl.DataFrame(
        {"x": X[:, 0], "z": X[:, 1], "kind": np.array(["a", "b", "007"])[y]}
    ).with_row_index("n")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(frame.iter_slices(25_000)):
        part.write_parquet(tmp_path / "parts" / f"{number}.parquet")
        part.write_csv(tmp_path / f"{number}.csv")
    covering(
        "fit",
        "parts",
        "--target",
        "kind",
        "--cover",
        "hsc",
        "--scheduler",
        "local",
        "--jobs",
        2,
        "-o",
        "m",
    )
    facts = json.loads(covering("info", "m", "--json").stdout)
    assert (facts["rows"], facts["features"], facts["classes"]) == (
        len(y),
        ["x", "z"],
        ["007", "a", "b"],
    )
    output = covering("predict", "m", "*.csv", "--scheduler", client.scheduler.address).stdout
    assert output == covering("predict", "m", "parts").stdout
    assert (
        pl.read_csv(io.StringIO(output), infer_schema=False)["prediction"] == frame["kind"]
    ).mean() > 0.99
    assert "--scheduler" in covering("fit", "parts", "--target", "kind", "-o", "m", status=2).stderr
