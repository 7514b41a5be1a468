import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, roc_auc_score

import covering_core
from covering_core import Context, CoveringClassifier, TrainingData, first_copies
from covering_spheres import SphereForest, tuning
from covering_spheres.forest import columns
from covering_spheres.forest.discriminant import aim_along_discriminant
from covering_spheres.forest.grower import Workspace
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty import envelopes

seeds = st.integers(0, 10**6)


def grown(X, y, options="trees=16"):
    clf = CoveringClassifier(f"sphere-forest:{options}", scaling="none", random_state=0)
    return clf.fit(X, y).model_.committee.members[0].tree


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
            1 + forest.shrinkage / parent.sum()
        )
    return shares


@settings(max_examples=15)
@given(seeds, st.sampled_from([2, 3, 20]), st.sampled_from([0.0, 10.0]))
def test_votes_match_a_plain_walk(seed, n_classes, shrinkage):
    rng = np.random.default_rng(seed)
    forest = grown(rng.normal(size=(40, 9)), np.arange(40) % n_classes)
    forest = attrs.evolve(forest, shrinkage=shrinkage * (n_classes <= 16), neighbour_weight=0.0)
    queries = rng.normal(size=(3, 9))
    paths = [[plain_path(forest, x, root) for root in forest.node_starts[:-1]] for x in queries]
    assert forest.leaves(queries).tolist() == [[path[-1] for path in row] for row in paths]
    shares = np.array(
        [forest.tree_weights @ [plain_shares(forest, path) for path in row] for row in paths]
    )
    raised = (shares + forest.floor / n_classes) ** forest.power
    assert forest.guess(queries) == pytest.approx(
        raised / raised.sum(axis=1, keepdims=True), abs=1e-5
    )


@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 3, 70]))
def test_leaves_are_pure_unless_their_rows_are_identical(seed, width):
    rng = np.random.default_rng(seed)
    X = (rng.random((200, width)) < 1.5 / (width + 1)) * rng.integers(1, 9, (200, width)) * 1.0
    y = rng.integers(0, 3, 200)[first_copies(X)]
    forest = grown(X, y)
    assert not forest.counts.is_mixed.any()
    # A tree leaves out one fold in eight, and must be right about every other row.
    assert ((forest.labels()[forest.leaves(X)] == y[:, None]).sum(axis=1) >= 14).all()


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


@given(seeds, st.integers(2, 600), st.integers(1, 5))
def test_the_neighbour_search_matches_a_scan_or_overestimates(seed, n_rows, width):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, width)).astype(np.float32)
    index = NeighbourIndex.of(
        rows, np.arange(n_rows, dtype=np.int32), np.empty(0, int), Context(rng)
    )
    gaps = np.linalg.norm(rows[:20, None] - rows, axis=2)
    exact = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    distances, found, _ = index.search(rows[:20], leave_one_out=True)
    assert distances == pytest.approx(gaps[np.arange(len(gaps)), found], rel=1e-4)
    assert np.isclose(distances, exact, rtol=1e-4).mean() >= (1 if n_rows < 160 else 0.75)


def test_the_envelope_is_the_range_widened_by_itself_less_a_wild_value():
    Z = np.array([[0, 0], [1, 1], [2, 2], [3, 1000]], np.float32)
    envelope, _ = envelopes(Z, np.arange(4, dtype=np.int32))
    assert envelope.excess(np.array([[6, 4], [7, 0], [0, -5]], np.float32)).tolist() == [0, 1, 3]


def test_it_matches_a_random_forest_and_stopping_early_changes_nothing():
    X, y = load_digits(return_X_y=True)
    clf, peer = CoveringClassifier(random_state=0), RandomForestClassifier(random_state=0)
    losses = [
        log_loss(y[1::2], model.fit(X[::2], y[::2]).predict_proba(X[1::2])) for model in (clf, peer)
    ]
    assert losses[0] < losses[1]
    assert clf.score(X[1::2], y[1::2]) >= peer.score(X[1::2], y[1::2])
    noise = np.random.default_rng(0).permuted(X, axis=0)
    assert (clf.predict(noise) == clf.predict_proba(noise).argmax(axis=1)).all()


@pytest.mark.parametrize(("coverage", "copies"), [(0.95, 1), (0.8, 1), (0.95, 3)])
def test_coverage_is_calibrated_and_duplicates_do_not_shrink_it(coverage, copies):
    X, y = make_classification(7000, 12, n_informative=6, random_state=0)
    clf = CoveringClassifier(f"sphere-forest:coverage={coverage}", random_state=0)
    decisions = clf.fit(np.tile(X[:3000], (copies, 1)), np.tile(y[:3000], copies)).decide(X[3000:])
    assert (decisions.status == "covered").mean() == pytest.approx(coverage, abs=0.02)
    assert ((decisions.novelty <= 1) == (decisions.status == "covered")).all()


def test_an_unseen_class_is_novel():
    X, y = load_digits(return_X_y=True)
    clf = CoveringClassifier(random_state=0).fit(X[::2][y[::2] != 4], y[::2][y[::2] != 4])
    assert roc_auc_score(y[1::2] == 4, clf.decide(X[1::2]).novelty) > 0.95


def test_one_far_column_or_one_new_category_is_never_covered():
    rng = np.random.default_rng(0)
    frame = (
        pd.DataFrame(rng.normal(size=(300, 200))).add_prefix("x").assign(fixed=0.001, kind="old")
    )
    clf = CoveringClassifier(random_state=0).fit(frame, frame["x0"] > 0)
    assert "covered" in clf.decide(frame[:20]).status
    for change in ({"x7": 15.0}, {"fixed": 0.01}, {"kind": "new"}):
        assert "covered" not in clf.decide(frame[:20].assign(**change)).status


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


def test_a_few_useful_columns_are_found_among_hundreds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 300))
    y = (X[:, :3] ** 2).sum(axis=1) > 2.4
    assert (
        CoveringClassifier(random_state=0).fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.92
    )


def training_data(X, y):
    sources = np.arange(X.shape[1], dtype=np.int32)
    return TrainingData(X, y.astype(np.int32), int(y.max()) + 1, sources, sources < 0)


def test_out_of_bag_votes_resemble_those_on_new_rows():
    X, y = make_classification(6000, 12, n_informative=6, flip_y=0.2, random_state=0)
    data, cover = training_data(X[:3000], y[:3000]), SphereForest(coverage=0.9)
    forest, (rows, held_out) = cover.grow_and_vote(data, Context(np.random.default_rng(0)))
    new = forest.vote(X[3000:])
    assert sorted(rows) == list(range(3000))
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
    _, (rows, vote) = SphereForest(trees=trees).grow_and_vote(data, Context(rng))
    assert all(len(each) == len(rows) and np.isfinite(each).all() for each in vote)


def test_a_representative_holds_the_row_agrees_with_the_vote_and_is_sharp_if_it_can_be():
    X, y = make_classification(200, 5, random_state=0)
    forest = grown(X, y)
    chosen, leaves, sharp = forest.representatives(X), forest.leaves(X), forest.readable_regions()
    assert (leaves == chosen[:, None]).any(axis=1).all()
    assert (forest.labels()[chosen] == forest.classify(X)).all()
    agrees = forest.labels()[leaves] == forest.classify(X)[:, None]
    assert (np.isin(chosen, sharp) == (np.isin(leaves, sharp) & agrees).any(axis=1)).all()


def test_the_forest_has_its_capabilities_without_being_a_cover_tree():
    forest = grown(*make_classification(30, 5, random_state=0))
    assert isinstance(SphereForest(), covering_core.VotesOutOfFold)
    assert not isinstance(forest, covering_core.CoverTree)
    for capability in (
        covering_core.HasClosest,
        covering_core.HasConflicts,
        covering_core.HasImportances,
        covering_core.HasReadableRegions,
        covering_core.HasRegions,
        covering_core.HasRepresentatives,
    ):
        assert isinstance(forest, capability)


def test_importing_the_plugin_does_not_import_numba():
    code = "import sys, covering_spheres; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
