import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold

from covering_core import CoveringClassifier, InputError, depths_of

seeds = st.integers(0, 10**6)
distances = st.sampled_from(["squared", "euclidean"])


def grown(X, y, options="", scaling="none"):
    clf = CoveringClassifier(f"rhc:{options}", scaling=scaling).fit(np.asarray(X, float), y)
    return clf.model_.committee.members[0].tree


def plain_candidates(tree, x, sphere=0):
    """Section 3.1."""
    if ((x - tree.centres[sphere]) ** 2).sum() > tree.radii[sphere]:
        return []
    children = np.flatnonzero(tree.parent == sphere)
    return [each for child in children for each in plain_candidates(tree, x, child)] or [sphere]


def plain_radii(X, y, centre, radius, label):
    """Section 2.4 with squared distance, for data that needs no radial spawning."""
    radii, free = [radius], y != label
    while free.any():
        for other, creation in [(c, X[free & (y == c)]) for c in np.unique(y[free])]:
            child = creation.mean(axis=0)
            reach = radius - ((child - centre) ** 2).sum()
            held = ((X - child) ** 2).sum(axis=1) <= reach
            radii += plain_radii(X[held], y[held], child, reach, other)
            free &= ~held
    return radii


def test_paper_growth_matches_the_plain_algorithm():
    X, y = load_wine(return_X_y=True)
    X /= X.max(axis=0)
    apart = ((X - X.mean(axis=0)) ** 2).sum(axis=1)
    expected = plain_radii(X, y, X.mean(axis=0), apart.max(), y[apart.argmax()])
    assert sorted(grown(X, y, "growth=paper").radii) == pytest.approx(sorted(expected))


@pytest.mark.parametrize(
    ("distance", "height", "nodes"), [("squared", 6.678, 20.459), ("euclidean", 3.414, 55.457)]
)
def test_paper_growth_has_the_papers_shape_on_wine(distance, height, nodes):
    X, y = load_wine(return_X_y=True)
    folds = [
        fold
        for seed in range(5)
        for fold, _ in StratifiedKFold(10, shuffle=True, random_state=seed).split(X, y)
    ]
    trees = [grown(X[rows], y[rows], f"growth=paper,distance={distance}", "max") for rows in folds]
    assert np.mean([depths_of(tree.parents()).max() for tree in trees]) == pytest.approx(
        height, rel=0.1
    )
    assert np.mean([len(tree.radii) for tree in trees]) == pytest.approx(nodes, rel=0.1)


@given(seeds, distances, st.booleans())
def test_traversal_and_nearest_match_plain_ones(seed, distance, reduce):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 3)), np.arange(40) % 3
    tree = grown(X, y, f"distance={distance},reduce={reduce}")
    queries = rng.normal(size=(15, 3)) * 1.5
    expected = [
        min(plain_candidates(tree, x), key=lambda s: (tree.radii[s], s), default=-1)
        for x in queries
    ]
    assert tree.locate(queries).tolist() == expected
    gaps = np.linalg.norm(queries[:, None] - tree.centres[1:], axis=2) - np.sqrt(tree.radii[1:])
    assert tree.nearest(queries).distances == pytest.approx(np.maximum(gaps, 0).min(axis=1))


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 40), st.integers(1, 3)),
        elements=st.integers(-3, 3) | st.floats(-1e3, 1e3, width=32),
        fill=st.nothing(),
    ),
    seeds,
    distances,
)
def test_bounded_growth_gets_every_training_row_right(X, seed, distance):
    X = np.unique(X + 0.0, axis=0)
    y = np.unique(np.random.default_rng(seed).integers(0, 3, len(X)), return_inverse=True)[1]
    tree = grown(X, y, f"distance={distance}")
    assert tree.labels()[tree.locate(X)].tolist() == y.tolist()
    assert (tree.radii[1:] < tree.radii[tree.parent[1:]]).all()


@pytest.mark.parametrize("options", ["", "distance=euclidean", "growth=paper"])
def test_radial_spawning_solves_xor_and_rings(options):
    angles = np.arange(12) * np.pi / 6
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    xor = np.array([[0, 0], [1, 1], [0, 1], [1, 0]], float), [0, 0, 1, 1]
    for X, y in (xor, (np.vstack([circle, 2 * circle]) + 0.1, [0] * 12 + [1] * 12)):
        tree = grown(X, y, options)
        assert tree.labels()[tree.locate(X)].tolist() == y


def test_reduction_removes_spheres():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 3
    whole, reduced = (grown(X, y, f"reduce={flag}") for flag in (False, True))
    assert set(reduced.radii) < set(whole.radii)
    assert reduced.counts.support.sum() == len(X)


def test_paper_growth_stops_at_its_cap():
    with pytest.raises(InputError, match="growth=bounded"):
        grown([[0], [0.5], [0.5 + 1e-9], [1]], [0, 0, 1, 1], "growth=paper")
