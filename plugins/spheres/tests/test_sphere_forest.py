import subprocess
import sys

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

import covering_core
from covering_core import Context, CoveringClassifier, TrainingData, first_copies
from covering_spheres import SphereForest, tuning
from covering_spheres.forest import columns
from covering_spheres.forest.descent import Block, landed_leaves
from covering_spheres.forest.discriminant import aim_along_discriminant
from covering_spheres.forest.grower import Workspace
from covering_spheres.forest.predictor import _tree

seeds = st.integers(0, 10**6)


def grown(X, y, options="trees=16"):
    clf = CoveringClassifier(f"sphere-forest:{options}", scaling="none", random_state=0)
    return clf.fit(X, y).model_.committee.members[0].tree


def leaves_of(forest, X):
    """Rows by trees, by the kernel that votes."""
    trees, block = forest.trees, Block.of(forest.trees.units.convert(X))
    packed = (_tree(trees.predictor.trees, at) for at in range(len(trees.max_terms)))
    return np.transpose([landed_leaves(t, block, len(X)) for t in packed]) + trees.node_starts[:-1]


def plain_path(forest, x, root):
    path = [root]
    while len(children := np.flatnonzero(forest.parents() == path[-1])):
        path.append(
            next(
                c
                for c, ball in zip(children, forest.shapes(children), strict=True)
                if ball.contains(x[None])[0]
            )
        )
    return path


def plain_shares(forest, path):
    def counts(node):
        below = np.flatnonzero(forest.parents() == node)
        return sum(map(counts, below)) if len(below) else forest.counts.dense(np.array([node]))[0]

    tallies = [counts(node) for node in path]
    shares = tallies[0] / tallies[0].sum()
    for parent, child in zip(tallies, tallies[1:], strict=False):  # noqa: RUF007
        shares += (child / child.sum() - parent / parent.sum()) / (
            1 + forest.trees.shrinkage / parent.sum()
        )
    return shares


@settings(max_examples=15)
@given(seeds, st.sampled_from([2, 3, 20]), st.sampled_from([0.0, 10.0]))
def test_votes_match_a_plain_walk(seed, n_classes, shrinkage):
    rng = np.random.default_rng(seed)
    forest = grown(rng.normal(size=(40, 9)), np.arange(40) % n_classes)
    trees = attrs.evolve(forest.trees, shrinkage=shrinkage * (n_classes <= 16))
    forest = attrs.evolve(forest, trees=trees, calibration=None)
    queries = rng.normal(size=(3, 9))
    paths = [[plain_path(forest, x, root) for root in trees.node_starts[:-1]] for x in queries]
    assert leaves_of(forest, queries).tolist() == [[path[-1] for path in row] for row in paths]
    shares = np.array(
        [trees.tree_weights @ [plain_shares(forest, path) for path in row] for row in paths]
    )
    raised = (shares + trees.floor / n_classes) ** trees.power
    assert forest.guess(queries) == pytest.approx(
        raised / raised.sum(axis=1, keepdims=True), abs=1e-5
    )


@settings(max_examples=10)
@given(seeds, st.integers(16, 150))
def test_a_crowd_of_rows_lands_where_each_would_alone(seed, n_rows):
    rng = np.random.default_rng(seed)
    forest = grown(rng.normal(size=(400, 9)), np.arange(400) % 3)
    queries = rng.normal(size=(n_rows, 9))
    alone = np.concatenate([leaves_of(forest, row[None]) for row in queries])
    assert (leaves_of(forest, queries) == alone).all()
    assert (forest.classify(queries) == forest.guess(queries).argmax(axis=1)).all()


@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 3, 70]))
def test_leaves_are_pure_unless_they_have_only_two_rows(seed, width):
    rng = np.random.default_rng(seed)
    X = (rng.random((200, width)) < 1.5 / (width + 1)) * rng.integers(1, 9, (200, width)) * 1.0
    X = X[first_copies(X) == np.arange(200)]
    y = np.unique(rng.integers(0, 3, len(X)), return_inverse=True)[1]
    forest = grown(X, y)
    assert (forest.counts.support[forest.counts.is_mixed] == 2).all()
    # A tree leaves out one fold in eight, and must hold every other row in a leaf of its class.
    held = forest.counts.dense(leaves_of(forest, X).ravel()).reshape(len(X), 16, -1)
    assert ((held[np.arange(len(X)), :, y] > 0).sum(axis=1) >= 14).all()


def test_no_ball_parts_fewer_than_three_rows():
    rng = np.random.default_rng(0)
    forest = grown(rng.normal(size=(300, 9)), rng.integers(0, 3, 300))
    rows, parents = forest.counts.support.copy(), forest.parents()
    for node in np.flatnonzero(parents >= 0)[::-1]:
        rows[parents[node]] += rows[node]
    assert rows[parents[parents >= 0]].min() == 3


def test_the_discriminant_matches_a_plain_solve():
    rng = np.random.default_rng(0)
    Z = (rng.normal(size=(30, 3)) @ rng.normal(size=(3, 3))).astype(np.float32)
    y = np.arange(30) % 2
    workspace = Workspace.of(n_rows=30, n_classes=2, rng=rng)
    sample, split = workspace.sample, workspace.split
    sample["n_rows"], sample["present"][:30], sample["columns"] = 30, 1, -1
    sample["row_starts"][:30], sample["classes"][:30] = np.arange(30) * 3, y
    sample["members"][:2] = [sum(1 << at for at in range(label, 30, 2)) for label in (0, 1)]
    split["anchor"], split["rival"], split["n_terms"], split["columns"][:3] = 0, 1, 3, range(3)
    aim_along_discriminant(Z.ravel(), sample, split, workspace.fisher)
    scale = 1 / np.sqrt(Z.var(axis=0) + tuning.VARIANCE_FLOOR)
    means = np.array([Z[y == label].mean(axis=0) for label in (0, 1)])
    scatter = ((Z - means[y]) * scale).T @ ((Z - means[y]) * scale)
    ridge = np.trace(scatter) / 3 * (tuning.RIDGE + tuning.RIDGE_ROWS / 30)
    expected = np.linalg.solve(scatter + ridge * np.eye(3), (means[0] - means[1]) * scale)
    found = split["direction"][:3] * scale
    assert found / np.linalg.norm(found) == pytest.approx(
        expected / np.linalg.norm(expected), abs=1e-3
    )


def test_it_matches_a_random_forest_and_stopping_early_changes_nothing():
    X, y = load_digits(return_X_y=True)
    clf, peer = (
        CoveringClassifier("sphere-forest", random_state=0),
        RandomForestClassifier(random_state=0),
    )
    losses = [
        log_loss(y[1::2], model.fit(X[::2], y[::2]).predict_proba(X[1::2])) for model in (clf, peer)
    ]
    assert losses[0] < losses[1]
    assert clf.score(X[1::2], y[1::2]) >= peer.score(X[1::2], y[1::2])
    noise = np.random.default_rng(0).permuted(X, axis=0)
    assert (clf.predict(noise) == clf.predict_proba(noise).argmax(axis=1)).all()


def test_a_tree_learns_from_about_tree_rows():
    X, y = make_classification(4000, random_state=0)
    assert grown(X, y, "trees=3,tree_rows=500").counts.support.sum() == pytest.approx(
        1500, rel=0.05
    )


def test_the_screens_counts_match_plain_bins():
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(200, 3)).astype(np.float32), rng.integers(0, 2, 200, np.int32)
    counts, expected = np.zeros((2, 3, 16, 2), np.int32)
    columns._fill_histograms(Z, y, np.arange(200), counts)
    np.add.at(expected, (np.arange(3), np.clip((Z + 0.5) * 16, 0, 15).astype(int), y[:, None]), 1)
    assert counts.tolist() == expected.tolist()


def training_data(X, y):
    sources = np.arange(X.shape[1], dtype=np.int32)
    return TrainingData(X, y.astype(np.int32), int(y.max()) + 1, sources, 0 * sources)


def test_out_of_bag_votes_resemble_those_on_new_rows():
    X, y = make_classification(6000, 12, n_informative=6, flip_y=0.2, random_state=0)
    data, cover = training_data(X[:3000], y[:3000]), SphereForest(coverage=0.9)
    forest, (rows, held_out) = cover.grow_and_vote(data, Context(np.random.default_rng(0)), 0)
    new = forest.vote(X[3000:])
    assert len(set(rows)) == len(rows) >= tuning.NOVELTY_ROWS
    assert held_out.weights.sum(axis=1) == pytest.approx(1)
    assert (held_out.covered == (held_out.novelty <= 1)).all()
    assert held_out.covered.mean() == pytest.approx(0.9, abs=0.002)
    assert (held_out.weights.argmax(axis=1) == y[rows]).mean() == pytest.approx(
        (new.weights.argmax(axis=1) == y[3000:]).mean(), abs=0.05
    )
    again = cover.grow(data, Context(np.random.default_rng(0)))
    assert (again.guess(X[3000:]) == new.weights).all()


@pytest.mark.parametrize(("n_rows", "trees"), [(1, None), (2, 1), (30, 3)])
def test_out_of_bag_votes_are_finite_on_few_rows_or_trees(n_rows, trees):
    rng = np.random.default_rng(0)
    data = training_data(rng.normal(size=(n_rows, 2)), np.arange(n_rows) % 2)
    _, (rows, vote) = SphereForest(trees=trees).grow_and_vote(data, Context(rng), 0)
    assert all(len(each) == len(rows) and np.isfinite(each).all() for each in vote)


def test_the_forest_has_its_capabilities_without_being_a_cover_tree():
    forest = grown(*make_classification(30, 5, random_state=0))
    assert isinstance(SphereForest(), covering_core.VotesOutOfFold)
    assert not isinstance(forest, covering_core.CoverTree)
    for capability in (
        covering_core.HasClosest,
        covering_core.HasConflicts,
        covering_core.HasImportances,
        covering_core.HasRegions,
    ):
        assert isinstance(forest, capability)


def test_importing_the_plugin_does_not_import_numba():
    code = "import sys, covering_spheres; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
