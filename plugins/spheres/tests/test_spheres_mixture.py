import pickle

import attrs
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss

from covering_core import CoveringClassifier, load
from covering_core.files.samples import spirals
from covering_core.storage import container
from covering_spheres import tuning
from covering_spheres.novelty.reference import soft_clipped


def additive(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    return X, np.sin(2 * X[:, :4]).sum(axis=1) + X[:, 4:8].sum(axis=1) > rng.logistic(size=n_rows)


def mixture_of(clf):
    return clf.model_.committee.members[0].tree


@pytest.mark.parametrize(
    ("n_rows", "has_booster", "has_forest"),
    [
        (tuning.MIN_BOOSTED_ROWS - 1, False, True),
        (300, True, True),
        (tuning.SMALL_TABLE_ROWS - 1, True, False),  # the forest is tried, and saves too little
        (tuning.MAX_MIXED_ROWS, True, False),
    ],
)
def test_only_a_part_with_a_weight_is_kept(n_rows, has_booster, has_forest):
    X, y = additive(n_rows)
    mixture = mixture_of(CoveringClassifier("spheres", random_state=0).fit(X, y))
    assert (mixture.boosted is not None) == (mixture.forest_weight < 1) == has_booster
    assert (mixture.forest is not None) == (mixture.forest_weight > 0) == has_forest


def test_the_booster_beats_the_forest_on_a_noisy_additive_problem():
    X, y = additive(10_000)
    boosted, bagged = (
        CoveringClassifier(cover, random_state=0).fit(X[:5000], y[:5000]).predict_proba(X[5000:])
        for cover in ("spheres", "sphere-forest")
    )
    assert log_loss(y[5000:], boosted) < 0.97 * log_loss(y[5000:], bagged)


@pytest.mark.parametrize("n_rows", [12, 300, 4000])
def test_the_file_holds_no_training_row(tmp_path, n_rows):
    X, y = additive(n_rows)
    y = np.where(np.arange(n_rows) == 0, 2, y)  # a class of one row is the likeliest to be kept
    CoveringClassifier("spheres", scaling="none", random_state=0).fit(X, y).save(tmp_path / "model")
    mixture, arrays = mixture_of(load(tmp_path / "model")), container.read(tmp_path / "model")[1]
    Z, reference = mixture.strangeness.units.convert(X), mixture.strangeness.reference
    whitened = reference.marginals.measure(Z)[0] @ reference.whitener
    disguises = np.vstack(
        [X, Z, soft_clipped(Z, reference.in_distances, reference.distance_limit), whitened]
    )
    stored = [each.reshape(-1, 10) for each in arrays.values() if each.shape[-1:] == (10,)]
    assert sum(map(len, stored)) > len(reference.balls.radii)
    assert cdist(np.vstack(stored), disguises).min() > 1e-3


def test_no_ball_of_a_tree_is_centred_on_a_training_row():
    X, y = additive(300)
    X = X[:, 4:7]
    mixture = mixture_of(CoveringClassifier("spheres", scaling="none", random_state=0).fit(X, y))
    boosted, forest = mixture.boosted, mixture.forest
    scores = (X[:, boosted.columns] - boosted.offsets) * boosted.factors * boosted.score_factors
    scores /= np.hypot(1, scores / tuning.SCORE_LIMIT)
    is_whole = boosted.n_terms == 3
    terms, centres = boosted.features[is_whole][:, :3], boosted.centres[is_whole][:, :3]
    assert np.abs(scores[:, terms] - centres).max(axis=2).min() > 1e-5
    nodes = np.flatnonzero((forest.parents >= 0) & (forest.n_terms[forest.parents] == 3))
    balls = map(forest.shape, nodes[::2].tolist())
    assert min(np.abs(X[:, b.columns] - b.centre).max(axis=1).min() for b in balls) > 1e-5


def test_an_intricate_border_is_found_among_many_columns_of_noise():
    (X, y), (new, truth) = spirals(40_000, 40), spirals(5000, 40, seed=1)
    assert CoveringClassifier(random_state=0).fit(X, y).score(new, truth) > 0.98


def test_a_pickle_holds_nothing_that_was_laid_out_for_this_processor():
    X, y = spirals(4000)
    boosted = CoveringClassifier(random_state=0).fit(X, y).model_.committee.members[0].tree.boosted
    unused = attrs.evolve(boosted)
    boosted.probabilities(X)
    assert pickle.dumps(boosted) == pickle.dumps(unused)
