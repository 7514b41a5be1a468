from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from covering_core import CoveringClassifier
from covering_hsc import growth
from covering_hsc.label_map import UNKNOWN, LabelMap
from covering_hsc.surfaces import contours, locate_by_parity

seeds = st.integers(0, 10**6)


def grown(X, y, options=""):
    clf = CoveringClassifier(f"hsc:{options}", scaling="none").fit(np.asarray(X, float), y)
    return clf.model_.committee.members[0].tree


def plain_hsc(rows, labels, x, low, size, divisions):
    """Steps 1 to 3 in exact arithmetic, along one row's path."""

    def cell(row):
        return [
            min((v - lo) * divisions // size, divisions - 1) for v, lo in zip(row, low, strict=True)
        ]

    held = [at for at, row in enumerate(rows) if cell(row) == cell(x)]
    rows, labels = [rows[at] for at in held], [labels[at] for at in held]
    if len(set(labels)) < 2 or len(set(rows)) < 2:
        return Counter(sorted(labels)).most_common(1)[0][0] if labels else -1
    finer = Fraction(size, divisions)
    corner = [lo + digit * finer for lo, digit in zip(low, cell(x), strict=True)]
    return plain_hsc(rows, labels, x, corner, finer, divisions)


@given(seeds, st.sampled_from([1, 2, 3, 40]), st.sampled_from([2, 3, 10]))
def test_look_up_matches_the_plain_algorithm(seed, width, divisions):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.integers(0, 101, (40, width)), [0] * width, [100] * width])
    y = np.append(rng.integers(0, 3, 39), [0, 1, 2])
    queries = np.vstack([X[:10], rng.integers(0, 101, (20, width))])
    tree = grown(X, y, f"divisions={divisions}")
    cells = tree.locate(queries.astype(float))
    rows = [tuple(row) for row in X.tolist()]
    expected = [
        plain_hsc(rows, y.tolist(), x, [0] * width, 100, divisions) for x in queries.tolist()
    ]
    assert np.where(cells < 0, -1, tree.labels()[cells]).tolist() == expected


@given(
    arrays(
        float,
        st.tuples(st.integers(2, 12), st.integers(1, 3)),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    )
)
def test_any_two_different_rows_are_parted(X):
    X = np.unique(X + 0.0, axis=0)
    tree = grown(X, np.arange(len(X)))
    cells = tree.locate(X)
    assert tree.labels()[cells].tolist() == list(range(len(X)))
    assert all(box.contains(x[None])[0] for box, x in zip(tree.shapes(cells), X, strict=True))


@given(seeds, st.integers(1, 3), st.sampled_from([2, 3, 10]))
def test_ray_parity_agrees_with_look_up(seed, width, divisions):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 31, (300, width)) / 30
    ring = np.abs(np.linalg.norm(X - 0.5, axis=1) - 0.3) < 0.12  # a region with a hole
    tree = grown(X, ring ^ (rng.random(300) < 0.03), f"divisions={divisions}")
    queries = np.vstack(
        [X[:60], rng.uniform(-0.1, 1.1, (60, width)), rng.integers(0, 11, (30, width)) / 10]
    )
    surfaces, cells = tree.surfaces(), tree.locate(queries)
    by_parity = locate_by_parity(tree.geometry, contours(tree.geometry, surfaces), queries)
    assert by_parity.tolist() == np.where(cells < 0, -1, surfaces[cells]).tolist()


def test_cells_unite_across_faces_and_not_corners():
    X = np.array([[x, y] for x in range(3) for y in range(3)], float)
    ring = grown(X, [0, 0, 0, 0, 1, 0, 0, 0, 0], "divisions=3")
    assert np.bincount(contours(ring.geometry, ring.surfaces()).surface).tolist() == [12 + 4, 4]
    assert grown(X, np.arange(9) % 2, "divisions=3").surfaces().max() + 1 == 9


@given(seeds, st.sampled_from([1, 2, 3, 12]))
def test_nearest_matches_a_scan(seed, width):
    rng = np.random.default_rng(seed)
    tree = grown(rng.normal(size=(150, width)), rng.integers(0, 2, 150))
    queries, leaves = rng.normal(size=(10, width)) * 2, np.flatnonzero(tree.labels() >= 0)
    gaps = np.array(
        [[np.linalg.norm(box.closest(x) - x) for x in queries] for box in tree.shapes(leaves)]
    )
    cells, distances = tree.nearest(queries)
    assert distances == pytest.approx(gaps.min(axis=0), abs=1e-9)
    assert gaps[np.searchsorted(leaves, cells), range(10)] == pytest.approx(distances, abs=1e-9)


def test_every_hundredth_is_in_its_own_cell():
    X = np.arange(101)[:, None] / 100
    tree = grown(X, np.append(np.arange(100) % 2, 1))
    corners, sizes = tree.geometry.extents(tree.locate(X))
    assert (corners[:, 0] / sizes).tolist() == [*range(100), 99]


def test_the_box_is_closed_and_nothing_outside_it_is_covered():
    tree = grown([[0], [0.1 + 0.2], [1]], [0, 1, 0])
    queries = np.array([[0], [0.1 + 0.2], [1], [-1e-300], [-0.05], [np.nextafter(1, 2)]])
    assert (tree.locate(queries) >= 0).tolist() == [True] * 3 + [False] * 3


def test_max_depth_leaves_mixed_cells_with_their_counts():
    tree = grown([[0], [0.01], [0.02], [1]], [0, 1, 1, 0], "max_depth=1")
    assert tree.vote(np.array([[0.05]])).weights[0] == pytest.approx([1 / 3, 2 / 3])


@given(
    seeds,
    st.sampled_from([1, 2, 3, 5]),
    st.sampled_from([2, 3, 10]),
    st.sampled_from([1e-200, 1e-3, 1, 1e200]),
    st.sampled_from([0, 1e9]),
)
def test_the_map_gives_the_label_of_a_search_or_none(seed, width, divisions, unit, offset):
    rng = np.random.default_rng(seed)
    X, queries = rng.integers(0, 31, (200, width)), rng.integers(-8, 130, (300, width)) / 4
    X[:, 1:2] *= seed % 3  # a constant column, or cells that are not square
    y = (X.sum(axis=1) // 12 + (rng.random(200) < 0.05)) % 3
    tree = grown((X + offset) * unit, y, f"divisions={divisions}")
    queries = (np.vstack([queries, X, queries * 1e12]) + offset) * unit
    if chart := LabelMap.of(tree.geometry, tree.labels()):
        found = chart.look_up(queries)
        assert ((found == tree.guess(queries).argmax(axis=1)) | (found == UNKNOWN)).all()


def test_the_map_labels_nearly_all_rows_that_are_like_the_training_rows():
    rng = np.random.default_rng(0)
    X, queries = rng.random((2, 6000, 2))
    tree = grown(X, np.hypot(*X.T) > 0.7, "divisions=3")
    assert (tree.classify(queries) == tree.guess(queries).argmax(axis=1)).all()
    assert (LabelMap.of(tree.geometry, tree.labels()).look_up(queries) >= 0).mean() > 0.98


@given(seeds, st.sampled_from([1, 3, 30]), st.sampled_from(["divisions=2", "max_depth=2"]))
def test_shards_grow_the_cells_that_the_whole_table_does(seed, width, options):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 9, (200, width)) + 0.0, rng.integers(0, 3, 200)
    X[::4] = X[::4] * 1e-20  # these need frames of their own
    whole = grown(X, y, options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(growth, "_SHARD_ROWS", 30)
        patch.setattr(growth, "_BLOCK_CELLS", 70)
        dealt = grown(X, y, options)
    dealt.validate(width, 3)
    one, other = (
        [
            (box.to_json(), tree.counts.of(cell))
            for cell, box in zip(cells, tree.shapes(cells), strict=True)
        ]
        for tree in (whole, dealt)
        for cells in [tree.locate(X)]
    )
    assert one == other
    assert len(whole.parent) == len(dealt.parent)
    assert sorted(whole.witnesses) == sorted(dealt.witnesses)
