"""Nobody is in the file. It is read here as docs/model-file.md describes it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from covering_core import CoveringClassifier, DataWarning, load
from covering_core.storage import container

pytestmark = pytest.mark.parametrize("cover", ["spheres", "sphere-forest"])


def visits(n_people, n_visits, seed=0):
    """Each row's person, the table, and a label that is the person's own."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "name": [f"Name{at}x" for at in range(n_people)],
            "age": rng.integers(18, 90, n_people),
            "income": rng.integers(15_000, 150_000, n_people),
            "zip": rng.integers(10_000, 99_999, n_people),
        }
    )
    who = rng.permutation(np.arange(n_people).repeat(n_visits))
    table = people.iloc[who].assign(amount=rng.gamma(2, 50, len(who)).round(2))
    return who, table, rng.choice(["neg", "pos"], n_people)[who]


def saved(cover, path, *arguments, **facts):
    CoveringClassifier(cover, random_state=0).fit(*arguments, **facts).save(path)
    return path.read_bytes()


def named_in(content):
    return {int(each) for each in re.findall(rb"Name(\d+)x", content)}


@pytest.mark.parametrize("how", ["rows", "groups", "copies", "weights"])
def test_a_value_is_named_only_if_five_independent_rows_hold_it(cover, how, tmp_path):
    who, table, y = visits(300, 5)
    is_common = who < 20
    kept = is_common | (pd.Series(who).groupby(who).cumcount() < 4)
    who, table, y, is_common = who[kept], table[kept.to_numpy()], y[kept], is_common[kept]
    rows = np.arange(len(who)).repeat(1 if how in ("rows", "weights") else 3)
    facts = {
        "groups": {"groups": np.where(is_common, np.arange(len(who)) + 300, who)[rows]},
        "weights": {"sample_weight": np.where(is_common, 1, 50)},
    }
    table = table.iloc[rows]
    if how == "groups":
        table = table.assign(amount=np.random.default_rng(0).random(len(rows)))
    content = saved(cover, tmp_path / "m", table, y[rows], **facts.get(how, {}))
    assert named_in(content) == set(range(20))


@pytest.mark.parametrize(("n_people", "n_visits"), [(60, 12), (600, 6), (300, 1)])
def test_no_background_row_or_ball_is_a_person(cover, n_people, n_visits, tmp_path):
    who, table, y = visits(n_people, n_visits)
    with pytest.warns(DataWarning, match="'name'"):
        assert not named_in(saved(cover, tmp_path / "m", table, y, groups=who))
    model, arrays = load(tmp_path / "m").model_, container.read(tmp_path / "m")[1]
    people = table[["age", "income", "zip"]].drop_duplicates().to_numpy(float)
    background = arrays["model.surrogate.background"][:, -4:-1]
    assert cdist(background, people, "hamming").min() > 0.5

    novelty = model.committee.members[0].tree.strangeness
    soft, limit = novelty.reference.balls.centres.rows, novelty.reference.distance_limit
    encoded = soft / np.sqrt(1 - (soft / limit) ** 2) * novelty.units.scale + novelty.units.offset
    centres = (encoded * model.encoder.scale + model.encoder.offset)[:, -4:-1]
    assert cdist(centres, people, "chebyshev").min() > 2
    assert not any("neighbours" in name for name in arrays)


def test_no_background_row_equals_a_rare_row_of_few_possible_ones(cover, tmp_path):
    X = 1.0 * (np.random.default_rng(0).random((1500, 12)) < 0.2)
    saved(cover, tmp_path / "m", X, X[:, 0] > X[:, 1])
    background = container.read(tmp_path / "m")[1]["model.surrogate.background"]
    holders = (cdist(background, X) == 0).sum(axis=1)
    assert len(background) > 100
    assert not np.isin(holders, (1, 2)).any()


def test_the_order_of_background_rows_tells_no_label(cover, tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    saved(cover, tmp_path / "m", X, X[:, 0] > 0)
    cells = container.read(tmp_path / "m")[1]["model.surrogate.background"][:, 0]
    assert abs(np.corrcoef(cells, np.arange(len(cells)))[0, 1]) < 0.25


def test_rows_of_weight_zero_leave_no_trace(cover, covering, tmp_path):
    who, table, y = visits(100, 8)
    weights, y = np.where(who == 7, 0, 1 + who % 3), np.where(who == 7, "odd", y)
    table.loc[who == 7, "income"] = np.nan
    kept = weights > 0
    without = saved(cover, tmp_path / "m", table[kept], y[kept], weights[kept])
    assert saved(cover, tmp_path / "m", table, y, weights) == without
    for name, rows in ("all", slice(None)), ("kept", kept):
        table.assign(y=y, w=weights)[rows].to_csv(tmp_path / "t.csv", index=False)
        covering("fit", "t.csv", "--target", "y", "--weight", "w", "--cover", cover, "-o", name)
    assert (tmp_path / "all").read_bytes() == (tmp_path / "kept").read_bytes()
