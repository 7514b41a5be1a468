"""Every built-in part passes every check, and every check catches a part that is broken."""

import attrs
import numpy as np
import pytest
from close_vote import CloseVote
from ellipsoids import KMeansEllipsoids

from covering_core import (
    Ball,
    CoveringClassifier,
    Encoder,
    Encoding,
    Floats,
    Nearest,
    Output,
    PluginError,
    RejectionStrategy,
    Splitter,
    State,
    View,
    Vote,
    load,
    register,
    unregister,
)
from covering_core.parts.options import read_options
from covering_core.parts.registry import registry
from covering_core.testing import ConformanceError, checks_for
from covering_greedy_balls import Balls, GreedyBalls

PARTS = [e.part(**read_options(e.part, e.part.quick)) for e in registry().entries] + [
    GreedyBalls(),
    KMeansEllipsoids(),
    CloseVote(),
]


@pytest.mark.parametrize(
    ("part", "check"),
    [(part, check) for part in PARTS for check in checks_for(part)],
    ids=lambda each: each.name,
)
def test_parts_conform(part, check):
    assert check(part) is None


def cover_with(before=lambda data, context: context, recount=lambda counts: counts, **tree_members):
    """The tutorial's cover, with something done before growth or changed in its tree."""
    tree_class = attrs.frozen(eq=False)(type("Tree", (Balls,), tree_members))

    @attrs.frozen
    class Broken(GreedyBalls):
        name = "broken"
        is_ensemble = True  # which must excuse nothing

        def grow(self, data, context):
            tree = GreedyBalls.grow(self, data, before(data, context) or context)
            return tree_class(recount(tree.counts), tree.centres, tree.radii)

        def state_class(self):
            return tree_class

    return Broken()


@attrs.frozen(eq=False)
class Means(Encoding):
    means: Floats

    def outputs(self, names):
        return [Output("mean")]

    def encode(self, cells):
        return self.means[cells, None]


@attrs.frozen
class Leaky(Encoder):
    name = "broken"
    interface_version = 1
    reads = "category"
    supervised = True

    def fit(self, column):
        return Means(np.bincount(column.cells, column.design.y, len(column.names.categories) + 1))

    def state_class(self):
        return Means

    def out_of_fold(self, column, encoding, folds):
        return encoding.encode(column.cells)


@attrs.frozen(eq=False)
class Sizes(State):
    sizes: Floats


@attrs.frozen
class SavedOnlyUnderSomeCovers(RejectionStrategy):
    name = "broken"
    interface_version = 1

    def fit(self, data, members):
        return Sizes(
            members[0].tree.counts.support if hasattr(members[0].tree, "locate") else np.ones(1)
        )

    def state_class(self):
        return Sizes

    def weigh(self, rows, state):
        return rows.nearest_vote()


def rejection_with(weigh):
    members = {
        "name": "broken",
        "interface_version": 1,
        "weigh": lambda self, rows, state: weigh(rows),
    }
    return attrs.frozen(type("Broken", (RejectionStrategy,), members))()


def splitter_with(split):
    members = {
        "name": "broken",
        "interface_version": 1,
        "split": lambda self, data, context: split(data),
    }
    return attrs.frozen(type("Broken", (Splitter,), members))()


def shifted(counts):
    return attrs.evolve(counts, classes=(counts.classes + 1) % counts.n_classes)


BROKEN = [
    ("no_label_leaks", Leaky()),
    ("works_with_other_parts", SavedOnlyUnderSomeCovers()),
    ("learns_separable_data", cover_with(recount=shifted)),
    ("learns_separable_data", cover_with(locate=lambda self, X: np.full(len(X), -1))),
    ("counts_agree_with_training_rows", cover_with(recount=shifted)),
    (
        "counts_agree_with_training_rows",
        cover_with(recount=lambda counts: attrs.evolve(counts, counts=np.ones_like(counts.counts))),
    ),
    ("regions_agree_with_look_up", cover_with(precedence=lambda self: -np.arange(len(self.radii)))),
    ("shapes_and_ranges", cover_with(novelty=lambda self, X: -np.ones(len(X)))),
    ("shapes_and_ranges", splitter_with(lambda data: [View(columns=[99])])),
    ("shapes_and_ranges", rejection_with(lambda rows: np.ones(len(rows.X)))),
    (
        "determinism",
        cover_with(lambda data, context: attrs.evolve(context, rng=np.random.default_rng())),
    ),
    (
        "batch_independence",
        cover_with(novelty=lambda self, X: np.abs(X - X.mean(axis=0)).sum(axis=1)),
    ),
    ("inputs_unchanged", cover_with(lambda data, context: data.X.sort(axis=0))),
    ("inputs_unchanged", rejection_with(lambda rows: rows.X.fill(0) or np.ones((len(rows.X), 3)))),
    (
        "exports_alike",
        cover_with(
            trace_vote=lambda self, X: Vote(0 * X[:, :3] + 1 / 3, X[:, 0] > 0, X[:, 0] ** 2)
        ),
    ),
    ("save_and_load", cover_with(__annotations__={"extra": object}, extra=len)),
    ("degenerate_data", splitter_with(lambda data: [View(rows=np.arange(len(data.X) // 2))])),
    (
        "works_with_other_parts",
        rejection_with(
            lambda rows: (
                np.ones((len(rows.X), 3)) * (not hasattr(rows.members[0].tree, "divisions") or None)
            )
        ),
    ),
    (
        "regions_agree_with_look_up",
        cover_with(
            shapes=lambda self, regions: [Ball(self.centres[r], self.radii[r]) for r in regions]
        ),
    ),
]


@pytest.mark.parametrize(("name", "part"), BROKEN, ids=[name for name, _ in BROKEN])
def test_a_broken_part_fails_its_check(name, part):
    (check,) = [check for check in checks_for(part) if check.name == name]
    with pytest.raises(
        ConformanceError, match=f"'broken' fails {name}\n  contract: .+\n  broken: .+"
    ):
        check(part)


def test_a_tree_may_choose_its_winner_by_the_row_and_measure_distance_its_own_way():
    def nearest(self, X):
        relative = np.linalg.norm(X[:, None] - self.centres, axis=2) / np.maximum(self.radii, 1e-9)
        return Nearest(relative.argmin(axis=1), np.maximum(relative.min(axis=1) - 1, 0))

    cover = cover_with(nearest=nearest, precedence=lambda self: None)
    (check,) = [check for check in checks_for(cover) if check.name == "regions_agree_with_look_up"]
    assert check(cover) is None


def test_every_check_has_a_broken_part():
    assert {name for name, _ in BROKEN} == {
        check.name for part in PARTS for check in checks_for(part)
    }


@pytest.mark.parametrize(
    "regions",
    [lambda X: np.zeros(1, int), lambda X: np.full(len(X), 999), lambda X: np.full(len(X), -2)],
)
def test_a_wrong_result_at_run_time_names_the_plugin(blobs, regions):
    X, y, new = blobs
    clf = CoveringClassifier(cover_with(locate=lambda self, X: regions(X)))
    with pytest.raises(PluginError, match="the cover 'broken' broke its contract"):
        clf.fit(X, y).predict(new)


def test_a_part_registered_in_process_is_saved_and_migrated(blobs, tmp_path, monkeypatch):
    X, y, new = blobs
    register(GreedyBalls)
    try:
        clf = CoveringClassifier("greedy-balls:reach=0.9").fit(X, y)
        clf.save(tmp_path / "m")
        assert (load(tmp_path / "m").predict(new) == clf.predict(new)).all()
        monkeypatch.setattr(Balls, "state_version", 2)
        monkeypatch.setattr(
            Balls, "migrate", lambda fields, version: fields | {"radii": fields["radii"] * 99}
        )
        assert set(load(tmp_path / "m").decide(new).status) == {"covered"}
    finally:
        unregister(GreedyBalls)
